//go:build linux

package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/rig"
)

// A throttle lowers the quota of a container's cgroup. The usual quota is kept in the name of an empty cgroup below it,
// where a later instance of the rig finds it.
const throttledPrefix = "shakedown-throttled-"

func (c cgroup) cpuDir() string { return filepath.Join(c.cpu, c.path) }

// quota is how much a cgroup may run in each period, in microseconds. It is not above 0 where there is no limit.
func (c cgroup) quota() (quota, period int64) {
	text := content(c.cpuDir(), "cpu.max")
	if !c.unified() {
		text = content(c.cpuDir(), "cpu.cfs_quota_us") + content(c.cpuDir(), "cpu.cfs_period_us")
	}
	if words := strings.Fields(text); len(words) == 2 {
		quota, _ = strconv.ParseInt(words[0], 10, 64) // max is 0
		period, _ = strconv.ParseInt(words[1], 10, 64)
	}
	return quota, period
}

func (c Cgroups) setQuota(dir string, quota int64) error {
	switch {
	case !c.unified():
		return set(dir, "cpu.cfs_quota_us", fmt.Sprint(quota))
	case quota <= 0:
		return set(dir, "cpu.max", "max")
	}
	return set(dir, "cpu.max", fmt.Sprint(quota))
}

// millicores is 0 where there is no limit.
func (c cgroup) millicores() int64 {
	if quota, period := c.quota(); quota > 0 {
		return quota * 1000 / period
	}
	return 0
}

func (c cgroup) throttledPeriods() int64 {
	periods, _ := figure(c.cpuDir(), "cpu.stat", "nr_throttled ")
	return periods
}

// canThrottle says why a limit would not be the container's only new one.
func (c cgroup) canThrottle(millicores int64) error {
	switch _, period := c.quota(); {
	case period == 0:
		return rig.Problemf(rig.Broken, "the kernel has no limits on processor time")
	case len(throttlesIn(c.cpuDir())) > 0:
		return rig.Problemf(rig.Invalid, "another fault is throttling the container")
	case c.millicores() > 0 && c.millicores() <= millicores:
		return rig.Problemf(rig.Invalid, "the container's own limit is %dm; lower the fault's", c.millicores())
	}
	return nil
}

func (c cgroup) throttle(millicores int64) error {
	usual, period := c.quota()
	if err := os.Mkdir(filepath.Join(c.cpuDir(), throttledPrefix+fmt.Sprint(usual)), 0o700); err != nil {
		return fmt.Errorf("note the container's quota: %w", err)
	}
	return c.setQuota(c.cpuDir(), millicores*period/1000)
}

func throttlesIn(dirs string) []string {
	notes, _ := filepath.Glob(filepath.Join(dirs, throttledPrefix+"*"))
	return notes
}

// unthrottle gives the cgroups that match a pattern their usual quotas.
func (c Cgroups) unthrottle(dirs string) (failure error) {
	for _, note := range throttlesIn(dirs) {
		usual, err := strconv.ParseInt(strings.TrimPrefix(filepath.Base(note), throttledPrefix), 10, 64)
		if err == nil {
			err = c.setQuota(filepath.Dir(note), usual)
		}
		if err == nil {
			err = os.Remove(note)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = errors.Join(failure, err)
		}
	}
	return failure
}
