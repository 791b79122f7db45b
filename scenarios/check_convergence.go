package scenarios

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/field"
)

const maxObservations = 1000

// inheritConverge gives the keys that a scenario leaves out the project's values.
func (c checker) inheritConverge(own *Converge) {
	project := c.project.Converge
	if project == nil {
		return
	}
	for key, inherit := range map[string]func(){
		"observations": func() { own.Observations = project.Observations },
		"interval":     func() { own.Interval = project.Interval },
		"deadline":     func() { own.Deadline = project.Deadline },
		"quiet":        func() { own.Quiet = project.Quiet },
	} {
		if !c.Has(at("converge", key)) {
			inherit()
		}
	}
}

func (c checker) converge(at path, converge Converge) {
	c.positive(at.To("interval"), converge.Interval)
	c.positive(at.To("deadline"), converge.Deadline)
	switch n := converge.Observations; {
	case n < 2:
		c.Report(at.To("observations"), "fewer than two observations cannot show that anything has settled; ask for at least 2")
	case n > maxObservations:
		c.Report(at.To("observations"), "%d is over the limit; ask for at most %d", n, maxObservations)
	case converge.Deadline > 0 && converge.Interval >= converge.Deadline/Duration(n-1):
		c.Report(at, "%d observations %s apart do not fit in %s; raise the deadline", n, converge.Interval, converge.Deadline)
	}
}

// namedChecks validates conditions and requires unique names, because findings and a control's violates refer to them by
// name.
func (c checker) namedChecks(at path, checks map[string]string, s scope, taken []string) {
	for name, source := range checks {
		c.token(at.To(name), name)
		if s.fields[name] {
			c.Report(at.To(name), "duplicate name %q, which is a field too; rename the check", name)
		} else if slices.Contains(taken, name) {
			c.Report(at.To(name), "duplicate name %q, which another check or invariant has; rename one of them", name)
		}
		c.condition(at.To(name), source, s)
	}
}

// invariantNames lists the invariants of a scenario's operations, and those given.
func (c checker) invariantNames(s *Scenario, own map[string]string) []string {
	all := slices.Concat(names(c.project.Operations[s.Operation].Invariants), names(own))
	for _, step := range s.Steps {
		for _, name := range names(c.project.Operations[step.Start].Invariants) {
			all = append(all, field.Join(step.As, name))
		}
	}
	return all
}
