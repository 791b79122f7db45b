package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A caveat is a reason why a run proves less than it may seem to.
type caveat struct{ Name, Meaning string }

func caveats(run evidence.Run) []caveat {
	var all []caveat
	add := func(applies bool, name, format string, args ...any) {
		if applies {
			all = append(all, caveat{name, fmt.Sprintf(format, args...)})
		}
	}
	hasFault := slices.ContainsFunc(run.Scenarios, func(s evidence.Scenario) bool { return !s.Rules.IsBaseline() })
	left, contract := len(unchosen(run)), run.Contract
	add(run.Source == evidence.Fixture, "Fixture run", "The observations come from fixtures, not from a cluster.")
	add(run.Draft, "Draft run", "It tried a working tree or an unreviewed contract.")
	add(left > 0 && len(run.Scenarios) > 0, "Partial run", "It left out %d of the contract's %d scenarios.", left, len(contract.Scenarios))
	add(len(run.Scenarios) > 0 && !hasFault, "Baseline-only run", "None of its scenarios has a fault.")
	add(failures(run.Attempts) > 0, "Failed before", "An earlier attempt at the same tree or build failed under this contract.")
	add(contract.LockVersion == 1, "Narrow review", "The lock is from before reviews covered containers, their commands and their images. Review again.")
	add(contract.NewerSerial > 0, "Older review", "This is review %d. Review %d exists on another branch.", contract.Serial, contract.NewerSerial)
	add(len(contract.VanishedTests) > 0, "Vanished tests", "These were there at the review, and are gone: %s.", some(contract.VanishedTests))
	replaced, strayed := incidents(run)
	add(len(replaced) > 0, "Process turnover", "A process ended and was replaced inside a container that kept running, which no count of restarts shows: %s.", some(replaced))
	add(len(strayed) > 0, "Unwitnessed calls", "A host that has no witness was tried, so nothing counted those calls: %s.", some(strayed))
	if loop := run.Loop; loop != nil {
		flagged := slices.DeleteFunc(slices.Clone(loop.Files), func(f evidence.ChangedFile) bool { return len(f.Flags) == 0 })
		add(true, "Made by an agent", "It changed %s (%d flagged for a close look), and its loop had %s.",
			Plural(len(loop.Files)+loop.MoreFiles, "file"), len(flagged), Plural(failures(loop.Runs), "failed run"))
	}
	return all
}

// Warnings are the caveats that a person at a terminal would not know of already, one to a line.
func Warnings(run evidence.Run) (lines []string) {
	for _, c := range caveats(run) {
		if !strings.HasSuffix(c.Name, " run") && c.Name != "Failed before" {
			lines = append(lines, clip(c.Name+". "+c.Meaning, 2*maxText))
		}
	}
	return lines
}

func failures(attempts []evidence.Attempt) int {
	return len(slices.DeleteFunc(slices.Clone(attempts), func(a evidence.Attempt) bool { return a.Verdict != verdict.Failed }))
}

// incidents names the workloads and scenarios that had turnover, and those that had strays.
func incidents(run evidence.Run) (replaced, strayed []string) {
	for _, s := range run.Scenarios {
		if s.Experiment == nil {
			continue
		}
		for _, record := range append([]evidence.Record{*s.Experiment}, s.Repeats...) {
			for _, workload := range slices.Sorted(maps.Keys(record.Turnover)) {
				replaced = append(replaced, workload+" in "+s.Rules.Name)
			}
			for _, stray := range cmp.Or(record.Traffic, new(traffic.Digest)).Strays {
				strayed = append(strayed, "by "+stray.From+" in "+s.Rules.Name)
			}
		}
	}
	return slices.Compact(replaced), slices.Compact(strayed)
}

func some(names []string) string {
	first, more := head(names, 5)
	if more > 0 {
		return fmt.Sprintf("%s and %d more", clip(strings.Join(first, ", "), maxText/2), more)
	}
	return clip(strings.Join(first, ", "), maxText/2)
}
