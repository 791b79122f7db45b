package judge

import (
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func TestAFaultOnCallsIsProvedByTheCallsThatItMet(t *testing.T) {
	const (
		quick   = "injecting applied status=done,outputs=3,calls=3 activated step:3 outputs=3 step_ended:3 "
		pending = "harness.witnesses.pay.pending_callbacks"
	)
	for name, c := range map[string]struct {
		script   string
		unused   int
		delaying bool
		want     verdict.Code
	}{
		"the work ended at once":      {script: started + quick + restored + converged},
		"the work had ended before":   {script: started + "status=done,outputs=3,calls=3 " + quick + restored + converged, want: verdict.FaultMissedOperation},
		"the call came long after":    {script: started + "injecting applied status=done,outputs=3,calls=3*40 activated step:3 outputs=3 step_ended:3 " + restored + converged, want: verdict.FaultMissedOperation},
		"it was still delaying":       {script: healthy, delaying: true, want: verdict.FaultTooShort},
		"it met fewer than its times": {script: healthy, unused: 1, want: verdict.FaultTooShort},
		"a retry came early":          {script: started + "harness.witnesses.pay.early_retries=1 " + injected + waited + restored + converged, want: verdict.ContractViolated},
		"a callback was taken late":   {script: started + pending + "=1 " + injected + waited + restored + "converging status=done,outputs=3,calls=3*4 " + pending + "=0*3 ended"},
		"a callback was never taken":  {script: started + pending + "=1 " + injected + waited + restored + "converging status=done,outputs=3,calls=3*15 ended", want: verdict.ContractViolated},
	} {
		rules, record := jobRules(t), play(c.script)
		rules.Fault.Kind, record.Restoration.Facts = scenarios.HTTP, field.Set{"unused_times": field.Int(c.unused), "still_delaying": field.Bool(c.delaying)}
		if got := Experiment(rules, *record).Findings; c.want == "" && len(got) > 0 || c.want != "" && !got.Has(c.want) {
			t.Errorf("%s: want %q, got %v", name, c.want, got)
		}
	}
}
