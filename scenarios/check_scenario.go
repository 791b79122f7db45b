package scenarios

import (
	"regexp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/field"
)

const (
	noFault        = "this scenario has no fault; add one, or read the field itself"
	notYetInjected = "this comes before inject; read the field itself"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

func (c checker) checkScenario(s *Scenario) {
	c.label(at("name"), s.Name)
	c.text(at("hypothesis"), s.Hypothesis)
	c.variant(nil, s.Variant)
	c.inheritConverge(&s.Converge)
	c.converge(at("converge"), s.Converge)
	c.faults(s)
	c.arrangeSteps(s)
	c.upgradesComeFirst(s)
	if !c.known(at("operation"), "operation", s.Operation, names(c.project.Operations)) {
		return // every field would be reported as unknown
	}

	whole := c.followSteps(s)
	c.namedChecks(at("always"), s.Always, whole, c.invariantNames(s, nil))
	c.namedChecks(at("invariants"), s.Invariants, whole, slices.Concat(c.invariantNames(s, nil), names(s.Always)))
	c.expectations(at("expect"), s.Expect, whole.fields)
	if s.OnlyInvariants && len(c.invariantNames(s, s.Invariants)) == 0 {
		c.Report(at("only_invariants"), "there are no invariants, so nothing would judge the work; add one, or remove this key")
	}
	if s.Control != nil {
		c.control(at("control"), s)
	}
}

func (c checker) variant(at path, v Variant) {
	for workload, variables := range v.Env {
		c.env(at.To("env", workload.String()), variables)
	}
	c.patches(at.To("patches"), v.Patches)
}

func (c checker) env(at path, variables map[string]string) {
	if len(variables) == 0 {
		c.Report(at, "no variable is set; add one, such as {RETRIES: \"0\"}")
	}
	for name := range variables {
		if !variableName.MatchString(name) {
			c.Report(at.To(name), "%q cannot name an environment variable; use letters, digits and underscores", name)
		}
	}
}

func (c checker) gate(at path, g *Gate) {
	c.onlyWith(at, "to", c.Has(at.To("to")), "from")
	switch c.oneOf(at, map[string]bool{"witness": c.Has(at.To("witness")), "link": c.Has(at.To("link")), "to": c.Has(at.To("to"))}) {
	case "witness":
		c.known(at.To("witness"), "witness", g.Witness, names(c.project.Witnesses))
		c.onlyWith(at, "link", false, "match")
		// A witness's gate is always at the response, which a scenario that was written out with its defaults says.
		c.onlyWith(at, "link", g.At == AtResponse, "at")
	case "link":
		c.known(at.To("link"), "link", g.Link, names(c.project.Links))
		c.exchange(at, g)
	case "to":
		c.link(at, g.From, &g.To)
		c.insideHost(at.To("to"), g.To)
		c.exchange(at, g)
	}
	if g.Call < 1 {
		c.Report(at.To("call"), "calls count from 1; write 1 or more")
	}
}

func (c checker) exchange(at path, g *Gate) {
	c.known(at.To("at"), "moment", g.At, []string{AtRequest, AtResponse})
	if c.Has(at.To("match")) {
		c.match(at.To("match"), g.Match, "an exchange", []string{"protocol", "verb", "summary"})
	}
}

func (c checker) control(at path, s *Scenario) {
	control := s.Control
	if len(s.FaultNames()) == 0 {
		c.Report(at, "a control shows that a fault breaks a weak build, and there is no fault; add one, or remove the control")
	}
	if len(control.Env) == 0 && len(control.Patches) == 0 && control.Source == "" {
		c.Report(at, "the control is the same build as the candidate; weaken it with env, patches or source")
	}
	c.variant(at, control.Variant)
	if len(control.Violates) == 0 {
		c.Report(at.To("violates"), "the control names nothing that must go wrong; list a field, an always check or an invariant")
	}
	distinct(c, at.To("violates"), control.Violates)

	checks := slices.Concat(names(c.project.Operations[s.Operation].Steady), names(s.Expect), names(s.Always), c.invariantNames(s, s.Invariants))
	for _, standing := range field.StandingTotals {
		if c.harnessFields(*s)[standing] && !slices.Contains(checks, standing) {
			checks = append(checks, standing)
		}
	}
	for _, step := range s.Steps {
		for name := range c.project.Operations[step.Start].Steady {
			if !field.IsHarness(name) {
				checks = append(checks, field.Join(step.As, name))
			}
		}
	}
	for i, name := range control.Violates {
		if _, steady := c.project.Operations[s.Operation].Steady[name]; s.OnlyInvariants && steady && !slices.Contains(field.StandingTotals, name) && !c.Has(path{"expect", name}) {
			c.Report(at.To("violates").Item(i), "only_invariants sets this check aside; name an invariant, or add the field to expect")
		}
		c.known(at.To("violates").Item(i), "check", name, checks)
	}
}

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
