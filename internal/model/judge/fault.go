package judge

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// ConfirmedBeforeFault reports a confirm condition that was not false before the injection. Its being true afterwards
// would then prove nothing.
func (t FaultTrace) ConfirmedBeforeFault() verdict.Findings {
	before, confirm := t.before(), t.rule.Confirm
	asIfInjected := snapshot{fields: before.fields.With(field.Before, before.present()), version1: t.version1()}
	// Unknown is acceptable while the fields cannot exist: before the start, or before the inject probe has run.
	exists := len(t.started(before)) > 0 && !t.awaitsStep(confirm, before)
	if was := asIfInjected.holds(confirm); confirm != "" && (was == yes || was == unknown && exists) {
		return check{name: "confirm", want: "false before the fault", got: inputs(confirm, before.fields), code: verdict.FaultNotActivated}.findings()
	}
	return nil
}

// GateStillClosed has a finding for as long as the gate's until condition has not been true since the injection.
func (t FaultTrace) GateStillClosed() verdict.Findings {
	return t.requireObserved("gate until", t.rule.Until, t.between(evidence.Injecting, evidence.Activated), verdict.FaultNotActivated)
}

// Unconfirmed has a finding for as long as the fault's confirm condition has not been true since the injection.
func (t FaultTrace) Unconfirmed() verdict.Findings {
	return t.requireObserved("confirm", t.rule.Confirm, t.between(evidence.Injecting, evidence.Activated), verdict.FaultNotActivated)
}

// Unrestored has a finding for as long as the fault's restored condition has not been true since the rollback began.
func (t FaultTrace) Unrestored() verdict.Findings {
	return t.requireObserved("restored", t.rule.Restored, t.between(evidence.Restoring, evidence.Restored), verdict.RollbackFailed)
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
func (t FaultTrace) restorationUnproved() verdict.Findings {
	f := t.rule
	if t.version1() || f.Restored == "" || !t.reached(evidence.Activated) || !t.reached(evidence.Restoring) {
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
func (t FaultTrace) activationProved() bool {
	j := journal.Journal{Transitions: t.outcome.Journal}
	return t.outcome.Activation != nil && t.reached(evidence.Activated) && j.Legal() && j.Reached(journal.Activated) && len(t.activationProblems()) == 0
}

// rollbackProved reports whether the fault was proved to be gone.
func (t FaultTrace) rollbackProved() bool {
	j := journal.Journal{Transitions: t.outcome.Journal}
	return t.outcome.Restoration != nil && t.reached(evidence.Restored) && j.Reached(journal.Restored) &&
		len(t.Unrestored()) == 0 && len(t.restorationUnproved()) == 0
}

// holdRules work out how long a fault stays in force, from the steps that are taken under it.
func holdRules(f scenarios.Fault, under []scenarios.Step) *evidence.HoldRules {
	switch {
	case !f.Kind.Lasts():
		return nil
	case f.For != nil:
		return &evidence.HoldRules{For: *f.For}
	case slices.ContainsFunc(under, func(s scenarios.Step) bool { return s.Kind == scenarios.StepWait || s.Kind == scenarios.StepKeep }):
		return &evidence.HoldRules{For: f.TimeToAct()}
	}
	return &evidence.HoldRules{For: max(scenarios.DefaultFor, f.TimeToAct()), Streams: true}
}

// MustHold reports whether a proved fault has not yet been seen in force for as long as its rules ask.
func (t FaultTrace) MustHold() bool {
	hold := t.rule.Hold
	if hold == nil || !t.reached(evidence.Activated) {
		return false
	}
	last := t.between(evidence.Activated, evidence.Restoring).last()
	return max(0, last.To-t.at(evidence.Activated)).Std() < hold.For.Std() ||
		hold.Streams && slices.ContainsFunc(t.started(last), func(alias string) bool { return !answered(alias, last) && streams(alias, last) })
}

// streams reports whether an operation has begun a stream.
func streams(alias string, s snapshot) bool {
	return slices.ContainsFunc(names(s.fields), func(name string) bool {
		of, figure := field.ParseStream(name)
		return figure != "" && of == alias
	})
}

// tooShort reports a fault that was undone too early to show that the system survives it.
func (t FaultTrace) tooShort() verdict.Findings {
	if t.MustHold() {
		return verdict.Findings{verdict.Found(verdict.FaultTooShort, "the fault was undone before its time was up")}
	}
	if unused, _ := cmp.Or(t.outcome.Restoration, new(evidence.Proof)).Facts["unused_times"].Number(); unused > 0 {
		return verdict.Findings{verdict.Found(verdict.FaultTooShort, "the fault was undone with %v of its `times` left; lower them, or raise its `for`", unused)}
	}
	if cmp.Or(t.outcome.Restoration, new(evidence.Proof)).Facts["still_delaying"].Equal(field.Bool(true)) {
		return verdict.Findings{verdict.Found(verdict.FaultTooShort, "the fault was undone while it still delayed the last of its `times`; raise its `for`")}
	}
	// Connections that the rollback closed matter only if work was unfinished. Otherwise they may have been idle.
	if t.outcome.Restoration != nil && t.terminal(t.between(evidence.Injecting, evidence.Restoring).last()) != yes {
		if freed, _ := t.outcome.Restoration.Facts["freed"].Number(); freed > 0 {
			return verdict.Findings{verdict.Found(verdict.FaultTooShort, "undoing the fault closed %v of its connections, whose clients were still waiting and had shown no sign of a timeout", freed)}
		}
	}
	return nil
}

// metOnlyRoutine reports a fault on a link that met nothing but exchanges which go on at rest too, such as health
// checks. Polls that it cut may have kept the work waiting, unless the work ended all the same.
func (t FaultTrace) metOnlyRoutine() verdict.Findings {
	_, countsExchanges := t.outcome.Activation.Facts["exchanges"]
	if t.rule.Confirm != "" || !countsExchanges {
		return nil
	} else if t.record.Traffic == nil {
		return verdict.Findings{verdict.Found(verdict.ObservationGap, "the traffic record was lost, so the fault may have met only keep-alives")}
	}
	meeting := t.record.Traffic.Faults[traffic.FaultID(t.rule.ID)]
	if meeting.Routine == 0 || meeting.Routine < meeting.Met || meeting.RoutineCut && t.terminal(t.between(evidence.Injecting, evidence.Restoring).last()) != yes {
		return nil
	}
	return verdict.Findings{verdict.Found(verdict.FaultMissedOperation,
		"the %d exchanges that met the fault go on unchanged while the system is at rest, as keep-alives do; fault the link that the work uses, or add a `confirm`", meeting.Met)}
}

// hitBystander reports a fault whose target took no part in the work. Some other workload did that, and was left in peace.
func (t FaultTrace) hitBystander() verdict.Findings {
	if t.rule.Confirm != "" || t.record.Traffic == nil || !slices.Contains(t.record.Traffic.Idle, t.rule.Target) {
		return nil
	}
	return verdict.Findings{verdict.Found(verdict.FaultMissedOperation,
		"%s had no exchange but those that go on at rest, so the work was done elsewhere; aim the fault at the workload that does it, or add a `confirm`", t.rule.Target)}
}
