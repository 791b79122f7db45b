package judge

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

type story struct {
	name, script string
	change       func(*evidence.Rules, *evidence.Record)
	// codes is empty for a pass.
	codes []verdict.Code
	says  string
}

func codes(c ...verdict.Code) []verdict.Code { return c }

func always(condition string) func(*evidence.Rules, *evidence.Record) {
	return func(r *evidence.Rules, _ *evidence.Record) { r.Always = map[string]string{"kept": condition} }
}

func confirm(condition string) func(*evidence.Rules, *evidence.Record) {
	return func(r *evidence.Rules, _ *evidence.Record) { r.Fault.Confirm = condition }
}

func keep(condition string) func(*evidence.Rules, *evidence.Record) {
	return func(r *evidence.Rules, _ *evidence.Record) {
		r.Steps[2].Kind, r.Steps[2].Condition = scenarios.StepKeep, condition
	}
}

func gate(held bool) func(*evidence.Rules, *evidence.Record) {
	return func(r *evidence.Rules, e *evidence.Record) { r.Fault.Gated, e.GateHeld = true, held }
}

func found(code verdict.Code) func(*evidence.Rules, *evidence.Record) {
	return func(_ *evidence.Rules, e *evidence.Record) { e.Findings = verdict.Findings{{Code: code}} }
}

func (s story) check(t *testing.T, rules evidence.Rules, judge func(evidence.Rules, evidence.Record) verdict.Findings) {
	record := play(s.script)
	if s.change != nil {
		s.change(&rules, record)
	}
	findings := judge(rules, *record)
	says := slices.ContainsFunc(findings, func(f verdict.Finding) bool { return strings.Contains(f.Sentence(), s.says) })
	if !slices.Equal(findings.Codes(), s.codes) || s.says != "" && !says {
		t.Errorf("%s: want %v saying %q, got %v", s.name, s.codes, s.says, findings)
	}
}

func TestExperiment(t *testing.T) {
	const finished = "injecting applied activated status=done,outputs=3,calls=3 step:3 outputs=3 step_ended:3 "
	unknown, gap := unsure, observationGap
	for _, s := range []story{
		{name: "healthy", script: healthy},
		{name: "nothing recorded", codes: codes(verdict.FaultNotActivated)},
		{name: "a call too many", script: faulted + "converging status=done,outputs=3,calls=4*3", codes: violated, says: "physical_external_calls: want 3, got 4"},
		{name: "two observations are not three", script: faulted + "converging status=done,outputs=3,calls=3*2", codes: codes(verdict.HarnessError)},
		{name: "never ends", script: faulted + "converging outputs=2*12", codes: codes(verdict.NotConverged, verdict.ContractViolated), says: `status = "running"`},
		{name: "settles after the deadline", script: faulted + "converging outputs=2*10 status=done,outputs=3,calls=3*3", codes: codes(verdict.NotConverged)},
		{name: "settled only before restoration", script: started + injected + waited + "status=done,outputs=3,calls=3*3 " + restored, codes: codes(verdict.HarnessError)},
		{name: "terminal, then running", script: faulted + "converging status=done status=running status=done,outputs=3,calls=3*3", codes: violated, says: "after the operation had ended"},
		{name: "failed, then done", script: faulted + "status=failed " + converged, codes: violated, says: `want status = "failed", got status = "done"`},
		{name: "reopened by an action", script: started + injected + waited + "status=done step:5 step_ended:5 status=done status=running " + restored + converged,
			change: func(r *evidence.Rules, _ *evidence.Record) {
				r.Steps = append(r.Steps, evidence.StepRules{Kind: scenarios.StepDo})
			}},
		{name: "a missing field is not zero", script: faulted + "converging status=done,outputs=3,calls=3,restarts=?*12", codes: unknown, says: "worker_restarts: want 0, got unknown"},
		{name: "a violation outranks a missing field", script: faulted + "converging status=done,outputs=2,calls=3,restarts=?*12", codes: codes(verdict.ContractViolated, verdict.FieldUnknown)},
		{name: "the probe never answers", script: faulted + "converging status=?,outputs=?*12", codes: unknown},
		{name: "start probes still running", script: faulted + "converging status=done,outputs=3,calls=3,starting=true*12", codes: codes(verdict.NotConverged), says: "still running"},

		{name: "the operation was over", script: started + finished + restored + converged, codes: codes(verdict.FaultMissedOperation), says: "proved; add a gate, inject before start"},
		{
			name: "it was over although the fault came first", script: started + finished + restored + converged, codes: codes(verdict.FaultMissedOperation),
			change: func(r *evidence.Rules, _ *evidence.Record) { r.Steps[0], r.Steps[1] = r.Steps[1], r.Steps[0] }, says: "proved; make the operation last longer",
		},
		{name: "the gate held it", script: started + finished + restored + converged, change: gate(true)},
		{name: "the caller left the gate", script: healthy, change: gate(false), codes: codes(verdict.FaultMissedOperation), says: "a longer timeout"},
		{name: "only keep-alives", script: started + "outputs=2 injecting applied activated outputs=2 step:3 outputs=2 step_ended:3 " + restored + converged, codes: codes(verdict.FaultNotActivated), says: "keep-alives"},
		{name: "confirm was true already", script: healthy, change: confirm("outputs >= 0"), codes: codes(verdict.FaultNotActivated), says: "false before the fault"},
		{name: "confirm never came", script: healthy, change: confirm("outputs > 7"), codes: codes(verdict.FaultNotActivated)},
		{name: "no proof of activation", script: healthy, change: func(_ *evidence.Rules, e *evidence.Record) { e.Activation = nil }, codes: codes(verdict.FaultNotActivated)},
		{name: "no proof of restoration", script: healthy, change: func(_ *evidence.Rules, e *evidence.Record) { e.Restoration = nil }, codes: codes(verdict.RollbackFailed)},
		{name: "a journal that skips a state", script: healthy, change: func(_ *evidence.Rules, e *evidence.Record) { e.Journal = slices.Delete(e.Journal, 1, 2) }, codes: codes(verdict.FaultNotActivated)},
		{name: "a lapsed fault excuses the end", script: faulted + "converging status=failed*3", change: found(verdict.FaultLapsed), codes: codes(verdict.FaultLapsed)},
		{name: "a violation survives a cancellation", script: started + injected + "calls=4", change: found(verdict.Cancelled), codes: codes(verdict.Cancelled, verdict.ContractViolated)},
		{name: "unfinished work is no violation", script: started + injected, change: found(verdict.Cancelled), codes: codes(verdict.Cancelled)},

		{name: "wait runs out under the fault", script: started + injected + "step:3 outputs=1*12 step_ended:3 " + restored + converged, codes: violated, says: "want outputs >= 2, got outputs = 1"},
		{name: "wait runs out before the proof", script: started + "step:3 outputs=1*12 step_ended:3", codes: codes(verdict.WaitExpired)},
		{name: "wait runs out unseen", script: started + injected + "step:3 gap outputs=1 step_ended:3 " + restored + converged, codes: gap},
		{name: "wait is first seen met too late", script: started + injected + "step:3 gap outputs=2 step_ended:3 " + restored + converged, codes: gap},
		{name: "keep breaks as its fault lapses", script: started + injected + "step:3 gap outputs=2 step_ended:3", codes: codes(verdict.FaultLapsed),
			change: func(r *evidence.Rules, e *evidence.Record) {
				keep("outputs < 2")(r, e)
				found(verdict.FaultLapsed)(r, e)
			}},
		{name: "always is unknown for the whole fault", change: always("other == 0"), codes: unknown,
			script: started + "starting=true " + injected + waited + restored + "other=0,starting=false " + converged},
		{name: "keep holds", script: started + injected + "step:3 outputs=1*12 step_ended:3 " + restored + converged, change: keep("outputs < 2")},
		{name: "keep breaks", script: healthy, change: keep("outputs < 2"), codes: violated},
		{name: "keep is cut short", script: healthy, change: keep("outputs < 3"), codes: codes(verdict.HarnessError)},
		{name: "keep spans a gap", script: started + injected + "step:3 outputs=1 gap outputs=1 step_ended:3 " + restored + converged, change: keep("outputs < 2"), codes: gap},

		{name: "always holds, once there is a before", script: healthy, change: always("outputs >= before.outputs")},
		{name: "always breaks for a moment", script: faulted + "outputs=-1 " + converged, change: always("outputs >= before.outputs"), codes: violated, says: "before.outputs = 0, outputs = -1"},
		{name: "always is unknown for a moment", script: faulted + "outputs=? " + converged, change: always("outputs >= 0"), codes: unknown},
		{name: "always is never known", script: healthy, change: always("other == 0"), codes: unknown},
		{name: "always spans a gap", script: faulted + "gap outputs=2 " + converged, change: always("outputs >= 0"), codes: gap},
		{name: "a counter bridges a gap", script: faulted + "gap outputs=2 " + converged, change: always("worker_restarts == 0")},
		{name: "a gap breaks the streak", script: faulted + "converging status=done,outputs=3,calls=3*2 gap outputs=3", codes: gap},
		{name: "a fault that overstayed excuses the end", script: started + injected + waited + "gap outputs=2 " + restored + "converging status=failed*3", codes: gap},
		{name: "and a slow return", script: started + injected + waited + "gap outputs=2 " + restored, change: found(verdict.NotConverged), codes: gap},
		{name: "a slow return that was watched", script: faulted, change: found(verdict.NotConverged), codes: codes(verdict.NotConverged)},
		{name: "but not a counter", script: started + injected + waited + "gap calls=4 " + restored + "converging status=failed*3", codes: codes(verdict.ContractViolated, verdict.ObservationGap)},
		{name: "no expectations", script: healthy, change: func(r *evidence.Rules, _ *evidence.Record) { r.Expect = nil }, codes: codes(verdict.NothingChecked)},
	} {
		s.check(t, jobRules(t), func(r evidence.Rules, e evidence.Record) verdict.Findings { return Experiment(r, e).Findings })
	}
}

func TestControl(t *testing.T) {
	const faulted = unharmed + started + injected + waited + restored
	violates := func(names ...string) func(*evidence.Rules, *evidence.Record) {
		return func(r *evidence.Rules, _ *evidence.Record) { r.Violates = names }
	}
	toothless := codes(verdict.ControlDidNotFail)
	for _, s := range []story{
		{name: "a counter goes over, and it stops", script: unharmed + started + injected + "calls=4 " + restored},
		{name: "the end is wrong", script: faulted + "converging status=failed*3", change: violates("status")},
		{name: "there is no end", script: faulted + "converging outputs=2*12", change: violates("status")},
		{name: "harmless", script: unharmed + healthy, codes: toothless, says: "want anything but 3, got 3"},
		{name: "only one of two", script: faulted + "converging status=done,outputs=3,calls=4*3", change: violates("physical_external_calls", "outputs"), codes: toothless, says: "outputs"},
		{name: "something else breaks", script: faulted + "converging status=failed,calls=3*3", codes: toothless},
		{name: "unfinished is not wrong", script: faulted, change: violates("status"), codes: toothless},
		{name: "a missing value never counts", script: faulted + "converging status=failed,outputs=?*12", change: violates("outputs"), codes: toothless},
		{name: "broken with no fault", script: strings.Replace(unharmed, "calls=3", "calls=6", 1) + started + injected + "calls=4 " + restored, codes: toothless, says: "with no fault"},
		{name: "broken before the injection", script: unharmed + started + "calls=4 injecting applied activated outputs=1 " + restored, codes: toothless, says: "with no fault"},
		{name: "a named check that was never made unharmed", script: unharmed + started + injected + "other=1 " + restored, codes: toothless, says: "with no fault",
			change: func(r *evidence.Rules, e *evidence.Record) { always("other == 0")(r, e); violates("kept")(r, e) }},
		{name: "no unharmed pass", script: started + injected + "calls=4 " + restored, codes: toothless},
		{name: "no proved fault", script: unharmed + started + "injecting applied calls=4 " + restored, codes: toothless, says: "never proved"},
		{name: "its rollback failed", script: unharmed + started + injected + "calls=4 restoring", change: found(verdict.RollbackFailed), codes: codes(verdict.RollbackFailed)},
	} {
		rules := jobRules(t)
		rules.Violates = []string{"physical_external_calls"}
		s.check(t, rules, func(r evidence.Rules, e evidence.Record) verdict.Findings {
			_, findings := Control(r, e)
			return findings
		})
	}
}

func TestOnlyAStreakOfTheRightEndPasses(t *testing.T) {
	const right = "status=done,outputs=3,calls=3"
	rapid.Check(t, func(t2 *rapid.T) {
		samples := rapid.SliceOfN(rapid.SampledFrom([]string{right, right, "status=running,outputs=2,calls=3", "status=done,outputs=2,calls=3", "status=?"}), 0, 9).Draw(t2, "samples")
		got := Experiment(jobRules(t), *play(started + injected + waited + restored + "converging " + strings.Join(samples, " "))).Verdict

		streak := len(samples) >= 3 && slices.Equal(samples[len(samples)-3:], []string{right, right, right})
		firstEnd := slices.IndexFunc(samples, func(s string) bool { return strings.Contains(s, "done") })
		reopened := firstEnd >= 0 && strings.Contains(strings.Join(samples[firstEnd:], " "), "running")
		if (got == verdict.Passed) != (streak && !reopened) {
			t2.Fatalf("got %s", got)
		}
	})
}
