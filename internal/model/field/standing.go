package field

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Unready is how many of a workload's pods should be ready and are not.
const Unready = "unready"

// The last parts of the field names for one stream.
const (
	Errors    = "errors"
	Successes = "successes"
)

// OfStream names a figure of the start probe with this number, counted from 1: Errors or Successes.
func OfStream(alias string, probe int, figure string) string {
	return Join(Harness, Join(alias, fmt.Sprintf("stream_%d_%s", probe, figure)))
}

var streamFigure = regexp.MustCompile(`^harness\.(?:(\w+)\.)?stream_\d+_(\w+)$`)

// ParseStream undoes OfStream. The figure is empty for any other field.
func ParseStream(name string) (alias, figure string) {
	if parts := streamFigure.FindStringSubmatch(name); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

// ParseWorkload undoes OfWorkload. The figure is empty for any other field.
func ParseWorkload(name string) (workload, figure string) {
	rest, found := strings.CutPrefix(name, "harness.workloads.")
	if dot := strings.LastIndex(rest, "."); found && dot > 0 {
		return rest[:dot], rest[dot+1:]
	}
	return "", ""
}

// StandingTotals are the totals that a contract may check in place of the standing checks on their parts.
var StandingTotals = []string{DuplicateCalls, WorkerRestarts, OOMEvents}

// IsStanding reports whether a field must be zero in every scenario that does not say otherwise.
func IsStanding(name string) bool {
	_, ofWorkload := ParseWorkload(name)
	_, ofStream := ParseStream(name)
	return name == DuplicateCalls || ofStream == Errors || slices.Contains([]string{Restarts, OOMEvents, Unready}, ofWorkload) ||
		strings.HasPrefix(name, "harness.witnesses.") && strings.HasSuffix(name, "."+Duplicates)
}

// IsReadiness reports whether a field counts the pods that are ready, or those that are not.
func IsReadiness(name string) bool {
	_, figure := ParseWorkload(name)
	return name == ReadyWorkers || figure == Ready || figure == Unready
}
