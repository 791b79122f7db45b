package judge

import (
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestTheChaosStagePassesOnlyWhenEveryScenarioAndControlHas(t *testing.T) {
	const passed, failed, inconclusive = verdict.Passed, verdict.Failed, verdict.Inconclusive
	for name, c := range map[string]struct {
		arrived []verdict.Verdict
		want    verdict.Verdict
		counts  Counts
	}{
		"nothing has ended":            {nil, inconclusive, Counts{Total: 1}},
		"the control is still running": {[]verdict.Verdict{passed}, inconclusive, Counts{Total: 1}},
		"a failure does not wait":      {[]verdict.Verdict{failed}, failed, Counts{Total: 1}},
		"the control did not break":    {[]verdict.Verdict{inconclusive, passed}, inconclusive, Counts{Total: 1, Inconclusive: 1}},
		"the candidate failed":         {[]verdict.Verdict{passed, failed}, failed, Counts{Total: 1, Failed: 1}},
		"both passed":                  {[]verdict.Verdict{passed, passed}, passed, Counts{Total: 1, Passed: 1}},
	} {
		tally := Tally{Counts: Counts{Total: 1}}
		for _, v := range c.arrived {
			tally.Add("crash", 2, v)
		}
		if got := tally.Stage(evidence.Stage{Name: evidence.Chaos}); got != c.want || tally.Counts != c.counts {
			t.Errorf("%s: want %v and %+v, got %v and %+v", name, c.want, c.counts, got, tally.Counts)
		}
	}
	if got := new(Tally).Stage(evidence.Stage{Name: evidence.Chaos}); got != inconclusive {
		t.Errorf("with no scenarios: want inconclusive, got %v", got)
	}
}
