package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// holdRules work out how long a fault stays in force.
func holdRules(s scenarios.Scenario) *evidence.HoldRules {
	f := s.Fault
	if f == nil || !f.Kind.Lasts() {
		return nil
	} else if f.For != nil {
		return &evidence.HoldRules{For: *f.For}
	}
	inForce := false
	for _, step := range s.Steps {
		inForce = step.Kind == scenarios.StepInject || inForce && step.Kind != scenarios.StepRestore
		if inForce && (step.Kind == scenarios.StepWait || step.Kind == scenarios.StepKeep) {
			return &evidence.HoldRules{For: f.Delay()}
		}
	}
	return &evidence.HoldRules{For: max(scenarios.DefaultFor, f.Delay()), Streams: true}
}

// MustHold reports whether a proved fault has not yet been seen in force for as long as its rules ask.
func (t Trace) MustHold() bool {
	hold := t.rules.Hold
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
func (t Trace) tooShort() verdict.Findings {
	if t.MustHold() {
		return verdict.Findings{verdict.Found(verdict.FaultTooShort, "the fault was undone before its time was up")}
	}
	// Connections that the rollback closed matter only if work was unfinished. Otherwise they may have been idle.
	if t.record.Restoration != nil && t.terminal(t.between(evidence.Injecting, evidence.Restoring).last()) != yes {
		if freed, _ := t.record.Restoration.Facts["freed"].Number(); freed > 0 {
			return verdict.Findings{verdict.Found(verdict.FaultTooShort, "undoing the fault closed %v of its connections, whose clients were still waiting and had shown no sign of a timeout", freed)}
		}
	}
	return nil
}
