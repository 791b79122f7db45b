package judge

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// activationProblems says why an injected fault does not count. It must be confirmed, and overlap unfinished work.
func (t FaultTrace) activationProblems() verdict.Findings {
	if !t.reached(evidence.Activated) {
		return nil
	}
	if findings := slices.Concat(t.ConfirmedBeforeFault(), t.GateStillClosed(), t.Unconfirmed()); len(findings) > 0 || t.outcome.GateHeld {
		return findings
	}
	workPending, open := t.workPending(), t.between(evidence.Activated, evidence.Restoring)
	unfinished := t.seenAs(no, open) || workPending && t.seenAs(no, t.since(evidence.Activated))
	switch {
	case t.rule.Gated:
		// The caller timed out at the gate, which is a second fault that the harness caused.
		return t.missed("the caller gave up on the gated call before the fault was applied", "give the caller a longer timeout with the scenario's `env`")
	case workPending && (t.seenAs(unknown, open) || t.endedAbnormally()):
		// The fault made the work's status unreadable or changed its outcome, so it did overlap the work.
		return nil
	case workPending && t.rule.Kind.Traits().Scope == scenarios.OnCalls && !t.endedLongBeforeProof():
		// The proof is a call that the fault met, however soon the work ended after it.
		return nil
	case !unfinished:
		return t.missed("no operation was seen unfinished once the fault was proved", t.howToOverlap())
	case t.rule.Kind.Traits().Scope == scenarios.OnLink && t.rule.Confirm == "" && !progressed(append(window{t.before()}, t.between(evidence.Injecting, evidence.Restoring)...)):
		return t.attributeToGap(verdict.Found(verdict.FaultNotActivated, "the operation made no progress under the fault, so its bytes may have been only keep-alives"))
	}
	return nil
}

// proofLag is how long after a call has met a fault the proof may come.
const proofLag evidence.Millis = 2000

// endedLongBeforeProof reports whether the work was over before the call that proved the fault can have been made.
func (t FaultTrace) endedLongBeforeProof() bool {
	return t.terminal(t.until(t.at(evidence.Activated)-proofLag).seen.last()) == yes
}

// missed reports a fault that missed the work. The remedy is left out where a gap in the observations may be the cause.
func (t FaultTrace) missed(cause, remedy string) verdict.Findings {
	findings := t.attributeToGap(verdict.Found(verdict.FaultMissedOperation, "%s", cause))
	if findings.Has(verdict.FaultMissedOperation) {
		findings[0].Detail += "; " + remedy
	}
	return findings
}

// howToOverlap advises only what the scenario does not do already.
func (t FaultTrace) howToOverlap() string {
	const longer = "make the operation last longer, for example with `repeat`"
	start := slices.IndexFunc(t.rules.Steps, func(step evidence.StepRules) bool { return step.Kind == scenarios.StepStart })
	if slices.Index(t.rules.Steps, evidence.StepRules{Kind: scenarios.StepInject, Fault: t.rule.ID}) < start {
		return longer
	}
	return "add a gate, inject before start, or " + longer
}

// seenAs reports whether, in some whole observation, operations had started and their terminal condition had this truth.
func (t Trace) seenAs(terminal truth, w window) bool {
	return slices.ContainsFunc(w, func(s snapshot) bool { return !s.Partial && t.terminal(s) == terminal && len(t.started(s)) > 0 })
}

// workPending reports whether work was unfinished when last seen before the injection, or began under the fault.
func (t FaultTrace) workPending() bool {
	if t.version1() {
		return false
	}
	for i, step := range t.rules.Steps {
		_, begun := t.record.Find(evidence.StepBegun, i+1)
		inForce := begun > t.phase(evidence.Applied) && (!t.reached(evidence.Restoring) || begun < t.phase(evidence.Restoring))
		if step.Kind == scenarios.StepStart && inForce && t.rule.Kind.Lasts() {
			return true
		}
	}
	for _, s := range slices.Backward(t.between(evidence.Begun, evidence.Injecting)) {
		if ended := t.terminal(s); ended != unknown {
			return ended == no
		}
	}
	return false
}

// endedAbnormally reports whether the work ended outside its steady state, which shows that the fault reached it. Work
// that ended normally may have finished just before the fault.
func (t FaultTrace) endedAbnormally() bool {
	end := t.since(evidence.Activated).last()
	if t.terminal(end) != yes && !t.Converging().late() {
		return false
	}
	return slices.ContainsFunc(names(t.rules.Steady), func(name string) bool {
		got, known := end.fields[name]
		return known && isWork(name) && !t.rules.Steady[name].Holds(got)
	})
}

// isWork reports whether a field describes the operations or their calls, as opposed to the pods.
func isWork(name string) bool {
	return !field.IsHarness(name) || name == field.PhysicalCalls || name == field.DuplicateCalls || strings.HasPrefix(name, "harness.witnesses.")
}

// attributeToGap turns a finding into observation_gap if the harness missed part of the experiment.
func (t FaultTrace) attributeToGap(finding verdict.Finding) verdict.Findings {
	if gap := t.between(evidence.Begun, evidence.Restoring).gap(); gap > 0 {
		finding = verdict.Found(verdict.ObservationGap, "%s; %s", finding.Detail, describeGap(gap))
	}
	return verdict.Findings{finding}
}

// progressed reports whether one of the operation's fields went from one known value to another.
func progressed(w window) bool {
	known := field.Set{}
	for _, s := range w {
		for name, value := range s.fields {
			_, ofStream := field.ParseStream(name)
			work := !field.IsHarness(name) || name == field.PhysicalCalls || strings.HasSuffix(name, ".starting") || ofStream != ""
			if old, ok := known[name]; ok && work && !old.Equal(value) {
				return true
			}
			known[name] = value
		}
	}
	return false
}
