package scenarios

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
)

// A shape is what the contract alone tells about a field's values.
type shape struct {
	// kind is empty where only the application knows.
	kind field.Kind
	// A count is whole and never negative. A counter is never negative.
	count, counter bool
	plain          bool
	// usual is the kind that the steady state expects, or that the terminal condition compares the field with.
	usual field.Kind
}

// shapes holds the shapes of the application's fields, by name.
type shapes map[string]shape

// of returns the shape of an application's or the harness's field. before.FIELD has the shape of FIELD.
func (s shapes) of(name string) (shape, bool) {
	switch name = strings.TrimPrefix(name, field.Before+"."); {
	case !field.IsHarness(name):
		found, known := s[name]
		return found, known
	case name == field.GateHolding || strings.HasSuffix(name, ".starting"):
		return shape{kind: field.KindBool}, true
	case harnessCount.MatchString(name):
		return shape{kind: field.KindNumber, count: true}, true
	}
	return shape{}, false
}

var (
	harnessCount = regexp.MustCompile(`^(\w+|harness\.\w+\..+\.\w+)$`)
	// These match expressions that return one variable of an answer unchanged.
	answerCount  = regexp.MustCompile(`^(status|exit_code|affected|requests|errors|latency_ms\.\w+|size\([\w.]+\)|[\w.]+\.size\(\))$`)
	answerMetric = regexp.MustCompile(`^metrics\.\w+$`)
)

func shapeOf(source string) shape {
	switch source = strings.TrimSpace(source); {
	case answerCount.MatchString(source):
		return shape{kind: field.KindNumber, count: true}
	case answerMetric.MatchString(source):
		return shape{kind: field.KindNumber}
	case slices.Contains([]string{"text", "code", "sqlstate", "message"}, source):
		return shape{kind: field.KindString}
	case slices.Contains([]string{Acknowledged, Refused, Unknown, "rows", "messages"}, source):
		return shape{kind: field.KindList}
	}
	if e, err := expr.Compile(source); err == nil {
		return shape{kind: e.Kind()}
	}
	return shape{}
}

func (s shapes) addProbes(probes ...Probe) {
	for _, p := range probes {
		for name, source := range p.Fields {
			s[name] = shapeOf(source)
		}
	}
}

func (o Operation) shapes() shapes {
	all := shapes{}
	all.addProbes(slices.Concat(o.Setup, o.Start, o.Observe)...)
	var comparisons []expr.Comparison
	if terminal, err := expr.Compile(o.Terminal); err == nil {
		comparisons = terminal.Comparisons()
	}
	for name, s := range all {
		s.plain, s.counter = slices.Contains(o.Plain, name), slices.Contains(o.Counters, name)
		for _, c := range comparisons {
			if c.Operands[0] == (expr.Operand{Path: name}) && c.Operands[1].Literal != "" {
				s.usual = c.Operands[1].Literal
			}
		}
		all[name] = s
	}
	return all
}

// shapes adds what the steady state says, against which a scenario's own expectations are checked.
func (s *Scenario) shapes(project *Project) shapes {
	all := shapes{}
	add := func(alias string, o Operation) {
		for name, found := range o.shapes() {
			if want, expected := o.Steady[name]; expected {
				found.usual = kindExpected(want)
			}
			all[field.Join(alias, name)] = found
		}
	}
	add("", project.Operations[s.Operation])
	for _, step := range s.Steps {
		if step.Do == nil && step.As != "" {
			add(step.As, project.Operations[step.Start])
		}
	}
	all.addProbes(s.Actions()...)
	return all
}

func kindExpected(e field.Expectation) field.Kind {
	switch {
	case e.Equals != nil:
		return e.Equals.Kind()
	case e.SubsetOf != nil:
		return field.KindList
	}
	return field.KindNumber
}
