package judge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func twoFaults(r *evidence.Rules, _ *evidence.Record) {
	r.Fault, r.Faults = nil, []evidence.FaultRules{{ID: "a", Kind: scenarios.Scale}, {ID: "b", Kind: scenarios.Scale}}
	r.Steps = []evidence.StepRules{
		{Kind: scenarios.StepStart}, {Kind: scenarios.StepInject, Fault: "a"}, {Kind: scenarios.StepInject, Fault: "b"},
		{Kind: scenarios.StepRestore, Fault: "b"}, {Kind: scenarios.StepRestore, Fault: "a"},
	}
}

func TestEachOfSeveralFaultsNeedsItsOwnProofs(t *testing.T) {
	const (
		first   = started + "injecting@a applied@a activated@a outputs=1,calls=1 "
		second  = "injecting@b applied@b activated@b outputs=2,calls=2 "
		undone  = "restoring@b restored@b outputs=2*10 restoring@a restored@a "
		overlap = first + second + undone + converged
	)
	hold := func(fault int) change {
		return all(twoFaults, func(r *evidence.Rules, _ *evidence.Record) {
			r.Faults[fault].Hold = &evidence.HoldRules{For: scenarios.Duration(time.Second)}
		})
	}
	without := func(part string) string { return strings.Replace(overlap, part, "", 1) }
	tell(t,
		story{name: "both are proved", script: overlap, change: twoFaults},
		story{name: "one is not proved", script: without("activated@b "), change: twoFaults, codes: codes(verdict.FaultNotActivated)},
		story{name: "the inner one stays", script: without("restored@b "), change: twoFaults, codes: codes(verdict.RollbackFailed)},
		story{name: "the outer one stays", script: without("restored@a "), change: twoFaults, codes: codes(verdict.RollbackFailed)},
		story{
			name: "the second comes after the work", script: first + "status=done,outputs=3,calls=3 injecting@b applied@b activated@b outputs=3 restoring@b restored@b restoring@a restored@a " + converged,
			change: twoFaults, codes: codes(verdict.FaultMissedOperation), says: "fault b",
		},
		story{name: "the outer one lasts its time", script: overlap, change: hold(0)},
		story{name: "the inner one does not", script: overlap, change: hold(1), codes: codes(verdict.FaultTooShort), says: "fault b"},
		story{name: "before follows the latest injection", script: overlap, change: all(twoFaults, always("outputs < 2 || before.outputs == 1"))},
		story{name: "and not the first", script: overlap, change: all(twoFaults, always("before.outputs == 0")), codes: violated},
	)
}

func TestEachKillAllowsOneRestart(t *testing.T) {
	rules := rulesOf(t, "faults: {crash: {kind: container-kill, target: deployment/worker}}\nsteps: [start, inject: crash, restore: crash, inject: crash]")
	if got := rules.Standing.Restarted; !slices.Equal(got, []string{"worker", "worker"}) || rules.Faults[1].ID != "crash.2" {
		t.Errorf("got %v for %+v", got, rules.Faults)
	}
}
