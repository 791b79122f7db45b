package scenarios

import (
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// An Injection is one use of a fault, from its inject step to its restore step.
type Injection struct {
	// ID is empty in a scenario with one fault. Otherwise it is the fault's name, and from the second use on a number too.
	ID    string
	Fault *Fault
	Gate  *Gate
	// Repeat is whether the same fault has been injected before.
	Repeat bool
	// Inject and Restore are the places of its steps, from 0.
	Inject, Restore int
}

// Injections lists them in the order of their inject steps.
func (s Scenario) Injections() (all []Injection) {
	uses := map[string]int{}
	for i, step := range s.Steps {
		fault, gate := s.fault(step.Inject)
		if step.Kind != StepInject || fault == nil {
			continue
		}
		in := Injection{ID: step.Inject, Fault: fault, Gate: gate, Inject: i, Restore: len(s.Steps)}
		if uses[in.ID]++; uses[in.ID] > 1 {
			in.ID, in.Repeat = fmt.Sprintf("%s.%d", in.ID, uses[in.ID]), true
		}
		if n := slices.Index(s.Steps[i:], Step{Kind: StepRestore, Restore: step.Inject}); n >= 0 {
			in.Restore = i + n
		}
		all = append(all, in)
	}
	return all
}

// FaultNames lists the faults in order of name. The one under `fault` has the empty name.
func (s Scenario) FaultNames() []string {
	if s.Fault != nil {
		return []string{""}
	}
	return names(s.Faults)
}

// NamedFault returns one of FaultNames, and its place in the file.
func (s Scenario) NamedFault(name string) (*Fault, strictyaml.Path) {
	fault, _ := s.fault(name)
	return fault, faultAt(name)
}

// NamedGate returns the gate of one of FaultNames, or nil, and its place in the file.
func (s Scenario) NamedGate(name string) (*Gate, strictyaml.Path) {
	_, gate := s.fault(name)
	return gate, gateAt(name)
}

func (s Scenario) fault(name string) (*Fault, *Gate) {
	if name == "" {
		return s.Fault, s.Gate
	} else if f := s.Faults[name]; f != nil {
		return f, f.Gate
	}
	return nil, nil
}

func faultAt(name string) path {
	if name == "" {
		return at("fault")
	}
	return at("faults", name)
}

func gateAt(name string) path {
	if name == "" {
		return at("gate")
	}
	return at("faults", name, "gate")
}
