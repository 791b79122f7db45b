package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Same picks the attempts that were at the very same thing. A failure of CI, a build or the end-to-end tests can be mended
// without changing what is deployed, so for those only the tree counts.
func Same(all []evidence.Attempt, tree, build string) []evidence.Attempt {
	return slices.DeleteFunc(slices.Clone(all), func(a evidence.Attempt) bool {
		ofCommands := slices.ContainsFunc(a.Codes, func(c verdict.Code) bool {
			return c == verdict.CIFailed || c == verdict.BuildFailed || c == verdict.E2EFailed
		})
		return a.Tree != tree && (a.Build == "" || a.Build != build || ofCommands)
	})
}

// earlierFailure describes the first attempt whose failure a pass would hide. An inconclusive one says nothing against the tree.
func earlierFailure(run evidence.Run) (reason string, found bool) {
	i := slices.IndexFunc(run.Attempts, func(a evidence.Attempt) bool { return a.Verdict == verdict.Failed })
	if i < 0 || run.Outcome.Verdict != verdict.Passed {
		return "", false
	}
	same := "tree"
	if tree := run.Attempts[i].Tree; tree != "" && tree != run.Tree {
		same = "images, objects"
	}
	return fmt.Sprintf("run %s failed on the same %s and contract", run.Attempts[i].Run, same), true
}

const (
	// Remembered is how long a failure is held against a scenario, unless passesToHeal whole runs have passed since.
	Remembered   = 7 * 24 * time.Hour
	passesToHeal = 5

	// luck is the greatest chance that a build which is no better than those that failed passes its streak.
	luck                       = 0.05
	leastStreak, longestStreak = 3, 30
)

// StreakOf says how often a scenario must pass, given the attempts under its contract, oldest first. Any change makes a new
// tree, so without this a flaky defect could be retried until it passed.
func StreakOf(scenario string, all []evidence.Attempt, now time.Time) (streak evidence.Streak) {
	recent, healed := len(all), 0
	for ; recent > 0 && healed < passesToHeal && now.Sub(all[recent-1].Ended) < Remembered; recent-- {
		if a := all[recent-1]; a.Verdict == verdict.Passed && !a.Partial && !a.Draft {
			healed++
		}
	}
	all = slices.DeleteFunc(slices.Clone(all[recent:]), func(a evidence.Attempt) bool { return a.Draft })
	broken := map[string]bool{}
	for _, a := range all {
		if a.Scores[scenario].Failed > 0 {
			broken[a.Tree], streak.After = true, append(streak.After, a.Run)
		}
	}
	var seen evidence.Score
	for _, a := range all {
		if broken[a.Tree] {
			seen.Passed, seen.Failed = seen.Passed+a.Scores[scenario].Passed, seen.Failed+a.Scores[scenario].Failed
		}
	}
	if seen.Failed > 0 {
		streak.Times = streakFor(seen)
	}
	return streak
}

// streakFor applies Laplace's rule of succession, which does not take one failure in one run for a rate of 100%.
func streakFor(seen evidence.Score) (times int) {
	for chance := 1.0; (chance > luck || times < leastStreak) && times < longestStreak; times++ {
		chance *= float64(seen.Passed+times+1) / float64(seen.Passed+seen.Failed+times+2)
	}
	return times
}

// WithRecords gives a scenario the records of its repeated experiment. The one that went worst is shown, as its Experiment.
func WithRecords(s evidence.Scenario, records []evidence.Record) evidence.Scenario {
	if len(records) == 0 {
		return s
	}
	var verdicts []verdict.Verdict
	for _, record := range records {
		verdicts = append(verdicts, Experiment(s.Rules, record).Verdict)
	}
	worst := slices.Index(verdicts, verdict.Combine(verdicts...))
	s.Experiment, s.Repeats = &records[worst], slices.Concat(records[:worst], records[worst+1:])
	return s
}

// withRepeats lets the judgement of a scenario's experiment stand only if its repeats went no worse, and none is missing.
func withRepeats(s evidence.Scenario, j evidence.Judgement) evidence.Judgement {
	j.Score = j.Score.With(j.Verdict)
	for _, record := range s.Repeats {
		repeat := Experiment(s.Rules, record)
		if j.Score = j.Score.With(repeat.Verdict); verdict.Combine(j.Verdict, repeat.Verdict) != j.Verdict || repeat.Findings.Has(verdict.RollbackFailed) {
			j.Findings = append(j.Findings, repeat.Findings...)
			j.Verdict = j.Findings.Verdict()
		}
	}
	if j.Verdict == verdict.Passed && j.Score.Passed < s.Streak.Times {
		j.Findings = verdict.Findings{verdict.Found(verdict.HarnessError, "the scenario ran %d of the %d times that it must pass", j.Score.Passed, s.Streak.Times)}
		j.Verdict = j.Findings.Verdict()
	}
	return j
}
