package doctor

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/host/programs"
)

const (
	gibibyte = 1 << 30
	// A cluster and its images take about a gibibyte, and the fetched programs two more.
	minFree, ampleFree = 1 * gibibyte, 5 * gibibyte
)

func (r Request) temporal(ctx context.Context) Check {
	if r.Temporal == nil {
		return ok("temporal", "none is configured, so commands start a local one")
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	name, err := r.Temporal(ctx)
	if err != nil {
		return problem("temporal", err.Error(), "check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS_*; with no address, a local one is used")
	}
	return ok("temporal", "%s answers", name)
}

// ports checks only that a loopback port can be opened, since a run uses no fixed port.
func ports() Check {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return problem("ports", err.Error(), "bring the loopback interface up, and allow this user to listen on it")
	}
	_ = listener.Close()
	return ok("ports", "a run takes free ones on 127.0.0.1")
}

func (r Request) disks() []Check {
	checks := []Check{disk(r.Home.Dir, home.Variable)}
	// If there is no cache directory, the check of the programs has already reported it.
	if cache, err := programs.CacheDir(); err == nil {
		checks = append(checks, disk(cache, "SHAKEDOWN_CACHE"))
	}
	return checks
}

func disk(dir, variable string) Check {
	// The directory is made on first use, so check its nearest existing ancestor.
	existing := dir
	info, err := os.Stat(existing)
	for ; err != nil && existing != filepath.Dir(existing); info, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	var fs unix.Statfs_t
	if err != nil || !info.IsDir() || unix.Access(existing, unix.W_OK) != nil || unix.Statfs(existing, &fs) != nil {
		return problem("disk", dir+" cannot be written", "set "+variable+" to a directory that you can write")
	}
	return freeSpace(dir, variable, fs.Bavail*uint64(fs.Bsize))
}

func freeSpace(dir, variable string, free uint64) Check {
	detail := fmt.Sprintf("%.1f GiB free for %s", float64(free)/gibibyte, dir)
	remedy := fmt.Sprintf("free %d GiB, or set %s to a directory on another disk", ampleFree/gibibyte, variable)
	switch {
	case free < minFree:
		return problem("disk", detail, remedy)
	case free < ampleFree:
		return warning("disk", detail, remedy)
	}
	return ok("disk", "%s", detail)
}
