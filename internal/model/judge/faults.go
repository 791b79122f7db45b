package judge

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A FaultTrace is a Trace as one fault sees it: the marks of injection and restoration are that fault's own.
type FaultTrace struct {
	Trace
	rule    evidence.FaultRules
	outcome evidence.FaultRecord
}

// Fault returns the trace of one fault.
func (t Trace) Fault(rule evidence.FaultRules) FaultTrace {
	t.focus = &rule.ID
	return FaultTrace{Trace: t, rule: rule, outcome: t.record.Fault(rule.ID)}
}

func (t Trace) faults() (all []FaultTrace) {
	for _, rule := range t.rules.AllFaults() {
		all = append(all, t.Fault(rule))
	}
	return all
}

// everyFault is false for a baseline.
func (t Trace) everyFault(is func(FaultTrace) bool) bool {
	return !t.rules.IsBaseline() && !slices.ContainsFunc(t.faults(), func(f FaultTrace) bool { return !is(f) })
}

// ofEachFault gathers the findings of all the faults.
func (t Trace) ofEachFault(find func(FaultTrace) verdict.Findings) (all verdict.Findings) {
	for _, f := range t.faults() {
		for _, finding := range find(f) {
			all = append(all, AboutFault(f.rule.ID, finding))
		}
	}
	return all
}

// AboutFault says which of several faults a finding belongs to.
func AboutFault(id string, finding verdict.Finding) verdict.Finding {
	finding.Check = strings.TrimSpace(FaultLabel(id) + " " + finding.Check)
	return finding
}

// FaultLabel names one of several faults for people. A single fault needs no name.
func FaultLabel(id string) string {
	if id == "" {
		return ""
	}
	return "fault " + id
}

// faultsProved reports whether every fault was proved to have happened while the operation was running.
func (t Trace) faultsProved() bool { return t.everyFault(FaultTrace.activationProved) }

// AnyMustHold reports whether some fault must stay in force for longer.
func (t Trace) AnyMustHold() bool {
	return slices.ContainsFunc(t.faults(), func(f FaultTrace) bool { return f.MustHold() && !f.reached(evidence.Restoring) })
}
