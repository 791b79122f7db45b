package report

import "github.com/shakedown/shakedown/internal/model/evidence"

// A fault is one use of a fault in one experiment, with what became of it.
type fault struct {
	evidence.FaultRules
	evidence.FaultRecord
}

func faultsOf(rules evidence.Rules, e evidence.Record) (all []fault) {
	for _, f := range rules.AllFaults() {
		all = append(all, fault{f, e.Fault(f.ID)})
	}
	return all
}

// called begins a sentence in Markdown.
func (f fault) called() string {
	if f.ID == "" {
		return "The fault"
	}
	return "Fault " + code(f.ID)
}
