package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestAStreakFitsTheRateOfFailure(t *testing.T) {
	now := time.Unix(1e9, 0)
	run := func(tree string, passed, failed int) evidence.Attempt {
		a := evidence.Attempt{Tree: tree, Ended: now, Verdict: verdict.Passed, Scores: map[string]evidence.Score{"s": {Passed: passed, Failed: failed}}}
		if failed > 0 {
			a.Verdict = verdict.Failed
		}
		return a
	}
	old, draft := run("a", 0, 1), run("a", 0, 1)
	old.Ended, draft.Draft = now.Add(-8*24*time.Hour), true
	green := func(n int) []evidence.Attempt { return slices.Repeat([]evidence.Attempt{run("b", 1, 0)}, n) }
	for name, c := range map[string]struct {
		past []evidence.Attempt
		want int
	}{
		"no failure":                   {green(1), 0},
		"one failure in one run":       {[]evidence.Attempt{run("a", 0, 1)}, 5},
		"it always failed":             {[]evidence.Attempt{run("a", 0, 1), run("a", 0, 5)}, 3},
		"half of the time":             {[]evidence.Attempt{run("a", 3, 3)}, 6},
		"seldom":                       {[]evidence.Attempt{run("a", 29, 1)}, longestStreak},
		"a week ago":                   {[]evidence.Attempt{old}, 0},
		"in a draft":                   {[]evidence.Attempt{draft}, 0},
		"four whole runs passed since": {append([]evidence.Attempt{run("a", 0, 1)}, green(4)...), 5},
		"five whole runs passed since": {append([]evidence.Attempt{run("a", 0, 1)}, green(5)...), 0},
	} {
		if got := StreakOf("s", c.past, now).Times; got != c.want {
			t.Errorf("%s: want %d, got %d", name, c.want, got)
		}
		if got := StreakOf("other", c.past, now).Times; got != 0 {
			t.Errorf("%s: another scenario must pass %d times", name, got)
		}
	}
}

func TestAFailedTestCanBeMendedWithoutANewBuild(t *testing.T) {
	past := []evidence.Attempt{
		{Run: "e2e", Tree: "a", Build: "x", Codes: []verdict.Code{verdict.E2EFailed}},
		{Run: "chaos", Tree: "a", Build: "x", Codes: []verdict.Code{verdict.ContractViolated}},
	}
	if got := Same(past, "b", "x"); len(got) != 1 || got[0].Run != "chaos" {
		t.Errorf("got %+v", got)
	}
}
