package scenarios

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)
	// celWords cannot be read as variables.
	celWords = strings.Fields(`as break const continue else false for function if import in let loop namespace null package
		return true var void while bool bytes double int list map null_type string type uint`)
)

// A scope holds the fields that an expression may read. Workloads are only known from the manifests, so
// their names are checked there.
type scope struct {
	fields map[string]bool
	// noBefore says why before.FIELD cannot be read, if it cannot.
	noBefore string
}

func (c checker) harnessFields(s Scenario) map[string]bool {
	fields := map[string]bool{field.Starting(""): true}
	if len(c.project.Workers) > 0 {
		fields[field.WorkerRestarts], fields[field.OOMEvents], fields[field.ReadyWorkers] = true, true, true
	}
	for name, witness := range c.project.Witnesses {
		fields[field.PhysicalCalls], fields[field.DuplicateCalls] = true, true
		for _, figure := range witness.Figures(s) {
			fields[field.OfWitness(name, figure)] = true
		}
	}
	return fields
}

func (o Operation) fields() []string {
	var fields []string
	for _, p := range slices.Concat(o.Setup, o.Start, o.Observe) {
		fields = append(fields, names(p.Fields)...)
	}
	return fields
}

func (c checker) fieldName(at path, name string) {
	switch {
	case field.IsHarness(name) || name == field.Harness || name == field.Before:
		c.Report(at, "%q belongs to the harness and cannot be redefined; choose another name", name)
	case !identifier.MatchString(name):
		c.Report(at, "CEL could not read the name %q; use letters, digits and underscores", name)
	case slices.Contains(celWords, name):
		c.Report(at, "%q is a word of CEL; choose another name", name)
	}
}

// define adds a probe's fields, and refuses duplicates, because one probe's value could hide the other's.
func (c checker) define(at path, p Probe, fields map[string]bool) {
	for name := range p.Fields {
		if fields[name] && !field.IsHarness(name) {
			c.Report(at.To("fields", name), "duplicate field %q, which another probe gives too; rename one of them", name)
		}
		fields[name] = true
	}
}

func (c checker) compile(at path, source string, compile func(string) (*expr.Expr, error)) []string {
	if strings.TrimSpace(source) == "" {
		c.Report(at, "the expression is empty; write one in CEL")
		return nil
	}
	e, err := compile(source)
	if err != nil {
		c.Report(at, "the CEL does not compile: %v; mend the expression", err)
		return nil
	}
	return e.Reads()
}

// over checks that an expression reads only the variables that an answer or a request offers.
func (c checker) over(at path, source, subject string, offers []string) {
	for _, read := range c.compile(at, source, expr.Compile) {
		if offers != nil && !field.Touches(read, offers...) {
			variable, _, _ := strings.Cut(read, ".")
			if field.Touches(variable, offers...) {
				variable = read
			}
			c.Report(at, "%s does not offer %q; %s", subject, variable, strictyaml.Suggest(variable, offers))
		}
	}
}

func (c checker) condition(at path, source string, s scope) {
	c.reads(at, c.compile(at, source, expr.CompileCondition), s)
	if e, err := expr.CompileCondition(source); err == nil {
		c.comparisons(at, e)
	}
}

func (c checker) reads(at path, reads []string, s scope) {
	for _, read := range reads {
		if field.Touches(read, field.Before) {
			if s.noBefore != "" {
				c.Report(at, "%s is a value at the moment of injection, but %s", read, s.noBefore)
			}
			if read == field.Before {
				continue
			}
			read = strings.TrimPrefix(read, field.Before+".")
		}
		known := names(s.fields)
		if !field.Touches(read, "harness.workloads") && !field.Touches(read, known...) {
			c.unobserved(at, read, known)
		}
	}
}

func (c checker) observed(at path, name string, fields map[string]bool) {
	if !fields[name] && !strings.HasPrefix(name, "harness.workloads.") {
		c.unobserved(at, name, names(fields))
	}
}

func (c checker) unobserved(at path, name string, known []string) {
	remedy := strictyaml.Suggest(name, known)
	switch name {
	case field.WorkerRestarts, field.OOMEvents, field.ReadyWorkers:
		remedy = "list the workloads to count under workers"
	case field.PhysicalCalls, field.DuplicateCalls:
		remedy = "calls are counted at witnesses, so add one"
	case field.GateHolding:
		remedy = "it needs a scenario with a gate"
	}
	c.Report(at, "nothing observes the field %q; %s", name, remedy)
}

func (c checker) operation(at path, o Operation) {
	if len(o.Start) == 0 {
		c.Report(at.To("start"), "nothing starts the operation; add a probe")
	}
	c.shapes = o.shapes()
	saved, fields := map[string]bool{}, c.harnessFields(Scenario{})
	for _, list := range []struct {
		key    string
		probes []Probe
		role   role
	}{{"setup", o.Setup, acting}, {"start", o.Start, starting}, {"observe", o.Observe, observing}} {
		for i, p := range list.probes {
			c.probe(at.To(list.key).Item(i), &list.probes[i], list.role, saved)
			c.define(at.To(list.key).Item(i), p, fields)
		}
	}
	for key, list := range map[string][]string{"plain": o.Plain, "counters": o.Counters} {
		distinct(c, at.To(key), list)
		for i, name := range list {
			c.known(at.To(key).Item(i), "field", name, o.fields())
		}
	}
	if c.Has(at.To("terminal")) {
		c.condition(at.To("terminal"), o.Terminal, scope{fields, "an operation must also end with no fault; move the check to a scenario's always"})
	}
	if len(o.Steady) == 0 {
		c.Report(at.To("steady"), "the steady state is empty, so anything would pass; give at least one field its healthy value")
	}
	c.expectations(at.To("steady"), o.Steady, fields)
	c.namedChecks(at.To("invariants"), o.Invariants, scope{fields, "an operation's invariants also hold with no fault; move this one to a scenario"}, nil)
	if c.Has(at.To("recovered")) {
		c.condition(at.To("recovered"), o.Recovered, scope{fields: fields})
	}
}
