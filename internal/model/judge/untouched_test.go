package judge

import (
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestWorkThatEndsWrongUnderAFaultThatMetNothingHasFailed(t *testing.T) {
	for name, c := range map[string]struct {
		end, expect string
		hit         int
		want        verdict.Verdict
	}{
		"it failed by itself":           {end: "status=failed*3", want: verdict.Failed},
		"it ended well":                 {end: "status=done,outputs=3,calls=3*3", want: verdict.Inconclusive},
		"it has not ended":              {end: "outputs=1*3", want: verdict.Inconclusive},
		"its end was seen only once":    {end: "status=failed", want: verdict.Inconclusive},
		"the fault did meet some bytes": {end: "status=failed*3", hit: 1, want: verdict.Inconclusive},
		"the scenario expects that end": {end: "status=failed,outputs=3,calls=3*3", expect: `{"status": "failed"}`, want: verdict.Inconclusive},
	} {
		rules, record := jobRules(t), play(started+"injecting applied "+c.end+" "+restored+"ended")
		if c.expect != "" {
			rules.Expect["status"] = expectations(t, c.expect)["status"]
		}
		record.Findings = verdict.Findings{verdict.Found(verdict.FaultNotActivated, "no exchange met it")}
		record.Restoration.Facts = field.Set{"exchanges": field.Int(0), "connections_hit": field.Int(c.hit)}
		if got := Experiment(rules, *record); got.Verdict != c.want {
			t.Errorf("%s: want %s, got %s: %v", name, c.want, got.Verdict, got.Findings)
		}
	}
}
