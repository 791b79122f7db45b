package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// ConfirmedBeforeFault reports a confirm condition that was not false before the injection. Its being true afterwards
// would then prove nothing.
func (t Trace) ConfirmedBeforeFault() verdict.Findings {
	before, confirm := t.before(), t.rules.Fault.Confirm
	asIfInjected := snapshot{fields: before.fields.With(field.Before, before.fields), version1: t.version1()}
	// Unknown is acceptable while the fields cannot exist: before the start, or before the inject probe has run.
	exists := len(t.started(before)) > 0 && !t.awaitsStep(confirm, before)
	if was := asIfInjected.holds(confirm); confirm != "" && (was == yes || was == unknown && exists) {
		return check{name: "confirm", want: "false before the fault", got: inputs(confirm, before.fields), code: verdict.FaultNotActivated}.findings()
	}
	return nil
}

// GateStillClosed has a finding for as long as the gate's until condition has not been true since the injection.
func (t Trace) GateStillClosed() verdict.Findings {
	return t.requireObserved("gate until", t.rules.Fault.Until, t.between(evidence.Injecting, evidence.Activated), verdict.FaultNotActivated)
}

// Unconfirmed has a finding for as long as the fault's confirm condition has not been true since the injection.
func (t Trace) Unconfirmed() verdict.Findings {
	return t.requireObserved("confirm", t.rules.Fault.Confirm, t.between(evidence.Injecting, evidence.Activated), verdict.FaultNotActivated)
}

// Unrestored has a finding for as long as the fault's restored condition has not been true since the rollback began.
func (t Trace) Unrestored() verdict.Findings {
	return t.requireObserved("restored", t.rules.Fault.Restored, t.between(evidence.Restoring, evidence.Restored), verdict.RollbackFailed)
}

func (t Trace) requireObserved(name, condition string, w window, code verdict.Code) verdict.Findings {
	if condition == "" || w.ever(condition, yes) {
		return nil
	}
	misuse := w.last().ask(question{condition: condition}).misuse
	return check{name: name, want: condition, got: inputs(condition, w.last().fields), code: code, detail: string(misuse)}.findings()
}

// restorationUnproved reports a restored condition that was not false while the fault was last confirmed. Its being true
// afterwards would then prove nothing.
func (t Trace) restorationUnproved() verdict.Findings {
	f := t.rules.Fault
	if t.version1() || f == nil || f.Restored == "" || !t.reached(evidence.Activated) || !t.reached(evidence.Restoring) {
		return nil
	}
	inForce := slices.DeleteFunc(slices.Clone(t.between(evidence.Injecting, evidence.Restoring)), func(s snapshot) bool {
		return s.holds(f.Confirm) != yes || s.Partial && s.holds(f.Restored) == unknown
	})
	known := slices.DeleteFunc(slices.Clone(inForce), func(s snapshot) bool { return s.holds(f.Restored) == unknown })
	if known.newest().holds(f.Restored) == no {
		return nil
	}
	return check{name: "restored", want: "false while the fault is in force", got: inputs(f.Restored, inForce.newest().fields), code: verdict.RestorationUnproved}.findings()
}

// activationProved reports whether the fault was proved to have happened while the operation was running.
func (t Trace) activationProved() bool {
	j := journal.Journal{Transitions: t.record.Journal}
	return t.record.Activation != nil && t.reached(evidence.Activated) && j.Legal() && j.Reached(journal.Activated) && len(t.activationProblems()) == 0
}

// rollbackProved reports whether the fault was proved to be gone.
func (t Trace) rollbackProved() bool {
	j := journal.Journal{Transitions: t.record.Journal}
	return t.record.Restoration != nil && t.reached(evidence.Restored) && j.Reached(journal.Restored) &&
		len(t.Unrestored()) == 0 && len(t.restorationUnproved()) == 0
}
