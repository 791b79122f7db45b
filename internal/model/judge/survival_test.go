package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

type change = func(*evidence.Rules, *evidence.Record)

const (
	faulted = started + injected + waited + restored
	settled = faulted + "converging status=done,outputs=3,calls=3*3 settled "
)

var (
	violated       = codes(verdict.ContractViolated)
	unsure         = codes(verdict.FieldUnknown)
	observationGap = codes(verdict.ObservationGap)
)

func tell(t *testing.T, stories ...story) {
	t.Helper()
	for _, s := range stories {
		s.check(t, jobRules(t), func(r evidence.Rules, e evidence.Record) verdict.Findings { return Experiment(r, e).Findings })
	}
}

func all(changes ...change) change {
	return func(r *evidence.Rules, e *evidence.Record) {
		for _, c := range changes {
			c(r, e)
		}
	}
}

func quiet(r *evidence.Rules, _ *evidence.Record) {
	r.Converge.Quiet = new(scenarios.Duration(time.Second))
}

func noWait(r *evidence.Rules, _ *evidence.Record) { r.Steps = slices.Delete(r.Steps, 2, 3) }

func invariant(condition string) change {
	return func(r *evidence.Rules, _ *evidence.Record) {
		r.Invariants = map[string]evidence.Invariant{"balanced": {Condition: condition}}
	}
}

func TestTheQuietPeriod(t *testing.T) {
	tell(t,
		story{name: "nothing happens", script: settled + "outputs=3*11 ended", change: quiet},
		story{name: "a retry timer", script: settled + "outputs=3*5 calls=4 ended", change: quiet, codes: violated, says: "got 4 (it changed 500ms after"},
		story{name: "a field that nothing expects", script: "other=1 " + settled + "other=2 other=1*11 ended", change: quiet, codes: violated, says: "other: want 1, got 2"},
		story{name: "a slow probe is no change", script: settled + "outputs=? outputs=3*11 ended", change: quiet},
		story{name: "but the end must be known", script: settled + "outputs=?*21 ended", change: quiet, codes: unsure},
		story{name: "readiness flickers", script: "side.unready=0 " + settled + "side.unready=1 side.unready=0*11 ended", change: quiet},
		story{name: "readiness goes for good", script: "side.unready=0 " + settled + "side.unready=1*21 ended", change: quiet, codes: violated, says: "side.unready"},
		story{name: "it is cut short", script: settled + "outputs=3*5 ended", change: quiet, codes: codes(verdict.HarnessError)},
		story{name: "it never begins", script: healthy, change: quiet, codes: codes(verdict.HarnessError)},
	)
}

func TestAFaultMustLast(t *testing.T) {
	hold := func(d time.Duration) change {
		return func(r *evidence.Rules, _ *evidence.Record) {
			r.Fault.Hold = &evidence.HoldRules{For: scenarios.Duration(d), Streams: true}
		}
	}
	freed := func(_ *evidence.Rules, e *evidence.Record) {
		e.Restoration.Facts = field.Set{"freed": field.Int(1)}
	}
	short := codes(verdict.FaultTooShort)
	tell(t,
		story{name: "a blink", script: healthy, change: hold(time.Second), codes: short},
		story{name: "its whole time", script: started + injected + waited + "outputs=2*10 " + restored + converged, change: hold(time.Second)},
		story{name: "a stream outlasts it", script: started + "starting=true,errors=0 " + injected + waited + restored + "starting=false " + converged, change: hold(0), codes: short},
		story{name: "its removal frees a request", script: healthy, change: freed, codes: short, says: "no sign of a timeout"},
		story{name: "no work was waiting", script: started + injected + waited + "status=done " + restored + converged, change: freed},
	)
}

func TestAFaultOnALinkMustMeetMoreThanRoutine(t *testing.T) {
	met := func(digest *traffic.Digest) change {
		return func(_ *evidence.Rules, e *evidence.Record) {
			e.Activation.Facts, e.Traffic = field.Set{"exchanges": field.Int(2)}, digest
		}
	}
	digest := func(m traffic.Meeting) *traffic.Digest {
		return &traffic.Digest{Faults: map[string]traffic.Meeting{traffic.FaultID(""): m}}
	}
	routine, cut := digest(traffic.Meeting{Met: 2, Routine: 2}), digest(traffic.Meeting{Met: 2, Routine: 2, RoutineCut: true})
	missed := codes(verdict.FaultMissedOperation)
	tell(t,
		story{name: "some work", script: healthy, change: met(digest(traffic.Meeting{Met: 2, Routine: 1}))},
		story{name: "only health checks", script: healthy, change: met(routine), codes: missed, says: "the 2 exchanges"},
		story{name: "cut polls kept the work waiting", script: healthy, change: met(cut)},
		story{name: "the work ended without them", script: started + injected + waited + "status=done " + restored + converged, change: met(cut), codes: missed},
		story{name: "the record was lost", script: healthy, change: met(nil), codes: codes(verdict.ObservationGap)},
		story{name: "a confirm proves it", script: started + "injecting applied outputs=1,calls=1 activated outputs=1 " + waited + restored + converged, change: func(r *evidence.Rules, e *evidence.Record) {
			met(routine)(r, e)
			r.Fault.Confirm = "outputs >= 1"
		}},
	)
}

func TestStandingChecks(t *testing.T) {
	standing := func(rules evidence.StandingRules) change {
		return func(r *evidence.Rules, _ *evidence.Record) { r.Standing = &rules }
	}
	tell(t,
		story{name: "all is well", script: "side.restarts=0,side.unready=0,duplicates=0,errors=0 " + healthy},
		story{name: "a restart", script: faulted + "side.restarts=1 " + converged, codes: violated, says: "side.restarts: want 0, got 1 (a standing check"},
		story{name: "the fault's own restart", script: faulted + "side.restarts=1 " + converged, change: standing(evidence.StandingRules{Restarted: []string{"side"}})},
		story{name: "and one more", script: faulted + "side.restarts=2 " + converged, change: standing(evidence.StandingRules{Restarted: []string{"side"}}), codes: violated},
		story{name: "an OOM kill", script: faulted + "side.ooms=1 " + converged, codes: violated},
		story{name: "an allowed OOM kill restarts", script: faulted + "side.ooms=1,side.restarts=1 " + converged, change: standing(evidence.StandingRules{Replaced: []string{longNames["side.ooms"]}})},
		story{name: "never ready", script: faulted + "converging status=done,outputs=3,calls=3,side.unready=1*12 ended", codes: violated, says: "side.unready"},
		story{name: "a duplicate", script: faulted + "duplicates=1 " + converged, codes: violated, says: field.DuplicateCalls},
		story{name: "a replaced check", script: faulted + "duplicates=1 " + converged, change: standing(evidence.StandingRules{Replaced: []string{field.DuplicateCalls}})},
		story{name: "a stream's error", script: faulted + "errors=1 " + converged, codes: violated},
		story{name: "pods that went unseen", script: "side.restarts=0 " + faulted + "converging status=done,outputs=3,calls=3,side.restarts=?*12 ended", codes: unsure},

		story{name: "an invariant holds only at rest", script: healthy, change: invariant("outputs == 3 && physical_external_calls == outputs")},
		story{name: "an invariant breaks", script: healthy, change: invariant("outputs > physical_external_calls"), codes: violated, says: "balanced: want"},
		story{name: "an invariant is unknown", script: healthy, change: invariant("other == 0"), codes: unsure},
		story{name: "an invariant holds after any fault", script: healthy, change: all(invariant("outputs == 0"), found(verdict.FaultLapsed)), codes: codes(verdict.FaultLapsed, verdict.ContractViolated)},
	)
}

func TestPendingWorkWasMet(t *testing.T) {
	const proved = started + "injecting applied activated "
	tell(t,
		story{name: "the fault ended it", script: proved + "status=done,outputs=1,calls=1 " + restored + "converging outputs=1*3", change: noWait, codes: violated, says: "outputs: want 3, got 1"},
		story{name: "the fault hid its status", script: proved + "status=?,outputs=? " + restored + converged, change: noWait},
		story{name: "it stalled, and then failed", script: proved + "outputs=0 " + restored + "converging status=failed*3", change: noWait, codes: violated},
		story{name: "it had failed before", script: started + "status=failed injecting applied activated outputs=0 " + restored + "converging outputs=0*3", change: noWait, codes: codes(verdict.FaultMissedOperation)},
		story{name: "it began under the fault, and failed at once", change: noWait, codes: violated,
			script: "begun injecting applied step:1 step_ended:1 activated status=failed,outputs=0,calls=0,restarts=0,starting=false " + restored + "converging outputs=0*3"},
	)
}

func TestRestoredMustBeFalseUnderTheFault(t *testing.T) {
	custom := func(restored string) change {
		return func(r *evidence.Rules, _ *evidence.Record) {
			r.Fault = &evidence.FaultRules{Kind: scenarios.Custom, Confirm: "broken", Restored: restored}
		}
	}
	script := started + "broken=false injecting applied broken=true activated outputs=1 " + waited + "restoring broken=false,receipt=1 restored " + converged
	missingProof := codes(verdict.RestorationUnproved)
	tell(t,
		story{name: "it follows the fault", script: script, change: custom("!broken")},
		story{name: "it holds anyway", script: script, change: custom("outputs >= 0"), codes: missingProof},
		story{name: "it comes true by itself", script: script, change: custom("outputs >= 2"), codes: missingProof},
		story{name: "it was never seen false", script: script, change: custom("receipt == 1"), codes: missingProof},
	)
}

func TestErrorsAreNotValues(t *testing.T) {
	counter := func(r *evidence.Rules, _ *evidence.Record) {
		r.Counters, r.Expect["failures"] = []string{"failures"}, field.Expectation{Max: new(field.Int(3))}
	}
	reset := codes(verdict.CounterReset, verdict.FieldUnknown)
	tell(t,
		story{name: "a counter grows", script: faulted + "failures=1 failures=2 " + converged, change: counter},
		story{name: "it falls below its start", script: faulted + "failures=-2 " + converged, change: counter, codes: reset},
		story{name: "it falls and climbs again", script: faulted + "failures=2 failures=? failures=1 failures=3 " + converged, change: counter, codes: reset},
		story{name: "it was over before it fell", script: faulted + "failures=4 failures=0 " + converged, change: counter, codes: codes(verdict.CounterReset, verdict.ContractViolated)},
		story{name: "a string against a number", script: healthy, change: always("status != 500"), codes: unsure, says: field.Mixed},
		story{name: "a number against a string", script: faulted + `converging status=done,outputs="3",calls=3*3`, codes: unsure, says: field.Mixed},
		story{name: "a guard answers before there is a before", script: "begun starting=true " + healthy[len("begun "):], change: always("!has(outputs) || outputs >= before.outputs")},
		story{name: "an action's field comes late", script: faulted + "code=200 " + converged, change: func(r *evidence.Rules, e *evidence.Record) {
			always("code == 200")(r, e)
			r.Later = []string{"code"}
		}},
	)
}

func TestASlowProbeBlindsNoOther(t *testing.T) {
	delay := func(_ *evidence.Rules, e *evidence.Record) {
		e.Delays = []evidence.Delay{{Field: "outputs", Phase: len(e.Marks) - 1, Gap: 2800}}
	}
	tell(t,
		story{name: "a violation between whole observations", script: faulted + "~outputs=-1 " + converged, change: always("outputs >= 0"), codes: violated},
		story{name: "pending is not unknown", script: faulted + "~calls=3 " + converged, change: always("outputs >= 0")},
		story{name: "nor is it missing", script: faulted + "~calls=3 " + converged, change: always("has(outputs)")},
		story{name: "its own fields go unseen", script: healthy, change: all(always("outputs >= 0"), delay), codes: observationGap, says: "its probe was slow"},
		story{name: "which has() accepts", script: healthy, change: all(always("!has(outputs) || outputs >= 0"), delay)},
	)
}

func TestTheCandidateAnswersOnlyForItself(t *testing.T) {
	outage := func(from evidence.Millis, ongoing bool) change {
		return func(_ *evidence.Rules, e *evidence.Record) {
			e.Outages = []evidence.Outage{{Part: "the kubelet", From: from, To: from + 14000, Ongoing: ongoing}}
		}
	}
	const rest = injected + waited + restored + "converging status=done,outputs=3,calls=4*3 ended"
	unhealthy := codes(verdict.ClusterUnhealthy)
	tell(t,
		story{name: "a stalled kubelet", script: faulted + "converging outputs=2*12 ended", change: outage(250, false), codes: unhealthy, says: "the kubelet did not answer for 14s"},
		story{name: "a return that it delayed", script: faulted, change: all(found(verdict.NotConverged), outage(250, false)), codes: unhealthy},
		story{name: "a violation before it", script: started + "calls=4 " + rest, change: outage(250, false), codes: violated},
		story{name: "a healthy end after it", script: healthy, change: outage(250, false)},
		story{name: "it has not ended", script: healthy, change: outage(250, true), codes: unhealthy},
		story{name: "the gate outlasted its caller", script: started + "holding=true holding=false,calls=4 " + rest, change: gate(false), codes: codes(verdict.FaultMissedOperation)},
		story{name: "we were away while it held", script: started + "holding=true gap calls=4 " + rest, change: gate(true), codes: observationGap},
		story{name: "we were away before the steps", script: "begun holding=false*90 step:1 step_ended:1 holding=true," + started[len("begun step:1 step_ended:1 "):] + rest, codes: violated,
			change: all(gate(true), func(_ *evidence.Rules, e *evidence.Record) { e.Observations[0].To, e.Observations[1].Gap = 0, 9000 })},
		story{name: "a violation before the gate", script: started + "calls=4 holding=true " + rest, change: gate(false), codes: codes(verdict.FaultMissedOperation, verdict.ContractViolated)},
		story{name: "a gate that did its job", script: started + "holding=true " + rest, change: gate(true), codes: violated},
	)
}

func TestTheRestOfALoadIsNoPartOfTheRecovery(t *testing.T) {
	const load = started + "starting=true,errors=0,successes=1,side.unready=0,leader=true " + injected + waited + restored + "converging "
	const end = " successes=50*20 status=done,outputs=3,calls=3,starting=false*3 ended"
	for _, c := range []struct {
		name, script, recovered string
		want                    evidence.Millis
	}{
		{name: "a stream succeeds again", script: "successes=1*2 successes=2", want: 200},
		{name: "a pod turns unready late", script: "successes=2 side.unready=1,successes=3*3 side.unready=0,successes=4", want: 400},
		{name: "the errors end", script: "errors=1,successes=2 errors=2,successes=3 successes=4", want: 200},
		{name: "its own condition, stale at first", script: "successes=2 leader=false*4 leader=true", recovered: "leader", want: 500},
	} {
		rules := jobRules(t)
		rules.Recovered, rules.Converge.Deadline = map[string]string{"": c.recovered}, scenarios.Duration(time.Minute)
		if got := Experiment(rules, *play(load + c.script + end)).Recovery; got == nil || *got != c.want {
			t.Errorf("%s: want %d ms, got %v", c.name, c.want, got)
		}
	}
}

func TestAControlMayBreakAnInvariant(t *testing.T) {
	rules := jobRules(t)
	invariant("outputs == physical_external_calls")(&rules, nil)
	rules.Violates = []string{"balanced"}
	for script, want := range map[string][]verdict.Code{
		unharmed + faulted + "converging status=done,outputs=2,calls=3*3": {},
		unharmed + healthy: {verdict.ControlDidNotFail},
	} {
		if _, findings := Control(rules, *play(script)); !slices.Equal(findings.Codes(), want) {
			t.Errorf("%s: want %v, got %v", script, want, findings)
		}
	}
}

func TestVersion1IsJudgedAsItWas(t *testing.T) {
	old := func(r *evidence.Rules, _ *evidence.Record) { r.Version, r.Standing = 0, nil }
	tell(t,
		story{name: "a duplicate", script: faulted + "duplicates=1 " + converged, change: old},
		story{name: "a string against a number", script: healthy, change: all(old, always("status != 500"))},
		story{name: "work that the fault ended", change: all(old, noWait), codes: codes(verdict.FaultMissedOperation),
			script: started + "injecting applied activated status=done,outputs=1,calls=1 " + restored + "converging outputs=1*3"},
	)
}
