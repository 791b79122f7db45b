package scenarios

import (
	"cmp"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
)

const maxSteps = 100

// arrangeSteps completes the steps, and checks their shape and their order.
func (c checker) arrangeSteps(s *Scenario) {
	if len(s.Steps) == 0 {
		s.Steps = []Step{{Kind: StepStart}}
		for _, name := range s.FaultNames() {
			s.Steps = append(s.Steps, Step{Kind: StepInject, Inject: name})
		}
	}
	if len(s.Steps) > maxSteps {
		c.Report(at("steps"), "%d steps are over the limit of %d; split the scenario", len(s.Steps), maxSteps)
	}
	var inForce []string
	for i := range s.Steps {
		place, step := at("steps").Item(i), &s.Steps[i]
		if step.Kind == "" {
			c.mapStep(place, step)
		}
		switch {
		case *step == Step{Kind: StepStart} && slices.Contains(s.Steps[:i], *step):
			c.Report(place, "the operation is started twice; write the second as {start: %s, as: NAME}", s.Operation)
		case step.Kind == StepInject || step.Kind == StepRestore:
			inForce = c.faultStep(s, i, inForce)
		}
	}
	if !slices.Contains(s.Steps, Step{Kind: StepStart}) {
		c.Report(at("steps"), "the operation is never started; add the step start")
	}
	for _, name := range s.FaultNames() {
		if inject := (Step{Kind: StepInject, Inject: name}); !slices.Contains(s.Steps, inject) {
			c.Report(at("steps"), "the fault is never injected; add the step %s", inject.spelling())
		}
	}
	for _, name := range slices.Backward(inForce) {
		s.Steps = append(s.Steps, Step{Kind: StepRestore, Restore: name})
	}
}

// faultStep checks an inject or a restore, and returns the faults that are in force after it.
func (c checker) faultStep(s *Scenario, i int, inForce []string) []string {
	place, step := at("steps").Item(i), s.Steps[i]
	name := step.Inject + step.Restore
	_, gate := s.fault(name)
	starts := func(step Step) bool { return step.Kind == StepStart }
	started := slices.ContainsFunc(s.Steps[:i], starts)
	switch {
	case len(s.FaultNames()) == 0:
		c.Report(place, "there is no fault to %s; add one, or remove this step", step.Kind)
	case name == "" && s.Fault == nil:
		c.Report(place, "this does not say which fault; write {%s: NAME}", step.Kind)
	case name != "" && s.Fault != nil:
		c.Report(place, "a single fault has no name; write %s alone, or name the fault under faults", step.Kind)
	case name != "" && !c.known(place.To(string(step.Kind)), "fault", name, s.FaultNames()):
	case name == "" && slices.Contains(s.Steps[:i], step):
		c.Report(place, "%s comes twice; remove this step, or name the fault under faults to repeat it", step.Kind)
	case step.Kind == StepInject && slices.Contains(inForce, name):
		c.Report(place, "%s is still in force; put {restore: %[1]s} before this step", name)
	case step.Kind == StepRestore && !slices.Contains(inForce, name):
		c.Report(place, "restore comes before inject; move it after")
	case step.Kind == StepInject && gate != nil && !started:
		c.Report(place, "inject waits for the gate, which no call can reach before start; move start above it")
	case step.Kind == StepRestore && !started && slices.ContainsFunc(s.Steps[i:], starts):
		c.Report(place, "the fault is undone before the operation starts, so it would miss it; move start above restore")
	}
	inForce = slices.DeleteFunc(inForce, func(other string) bool { return other == name })
	if step.Kind == StepInject {
		return append(inForce, name)
	}
	return inForce
}

func (s Step) spelling() string {
	if name := s.Inject + s.Restore; name != "" {
		return "{" + string(s.Kind) + ": " + name + "}"
	}
	return string(s.Kind)
}

func (c checker) mapStep(at path, step *Step) {
	step.Kind = StepKind(c.oneOf(at, step.verbs()))
	if step.Kind == "" {
		return
	}
	c.onlyWith(at, "start", step.Kind == StepStart, "as")
	c.onlyWith(at, "wait", step.Kind == StepWait, "within")
	c.onlyWith(at, "keep", step.Kind == StepKeep, "for")
	switch {
	case step.Kind == StepWait && c.Has(at.To("within")):
		c.positive(at.To("within"), step.Within)
	case step.Kind == StepWait:
		step.Within = Duration(30 * time.Second)
	case step.Kind == StepKeep && step.For == 0:
		c.Report(at, "the condition is kept for no time; say how long, such as for: 5s")
	case step.Kind == StepStart && step.As == "":
		c.Report(at, "a further operation needs a name for its fields; add as: NAME, or write start alone for the scenario's own")
	}
}

// followSteps checks what each step reads against what exists by then, and returns what exists at the end.
func (c checker) followSteps(s *Scenario) scope {
	now := scope{fields: c.harnessFields(*s), noBefore: notYetInjected}
	if len(s.FaultNames()) == 0 {
		now.noBefore = noFault
	}
	if s.Gate != nil || slices.ContainsFunc(s.Injections(), func(in Injection) bool { return in.Gate != nil }) {
		now.fields[field.GateHolding] = true
	}
	own := c.project.Operations[s.Operation]
	for _, name := range own.fields() {
		now.fields[name] = true
	}
	saved := map[string]bool{}
	act := func(at path, p *Probe) {
		c.probe(at, p, acting, saved)
		c.define(at, *p, now.fields)
	}
	for i, step := range s.Steps {
		name := step.Inject + step.Restore
		fault, gate := s.fault(name)
		switch place := at("steps").Item(i); {
		case step.Kind == StepStart && step.Start == "":
			for _, p := range slices.Concat(own.Setup, own.Start, own.Observe) {
				for name := range p.Save {
					saved[name] = true
				}
			}
		case step.Kind == StepStart:
			c.further(place, step, now.fields)
		case step.Kind == StepWait, step.Kind == StepKeep:
			c.condition(place.To(string(step.Kind)), cmp.Or(step.Wait, step.Keep), now)
		case step.Kind == StepDo:
			act(place.To("do"), step.Do)
		case fault == nil || slices.Contains(s.Steps[:i], step): // a repeat reads what its first use did
		case step.Kind == StepInject:
			place = faultAt(name)
			if fault.Pod != "" {
				c.reads(place.To("pod"), c.compile(place.To("pod"), fault.Pod, expr.Compile), now)
			}
			now.noBefore = ""
			for j := range fault.Inject {
				act(place.To("inject").Item(j), &fault.Inject[j])
			}
			if gate != nil && gate.Until != "" {
				c.condition(gateAt(name).To("until"), gate.Until, now)
			}
			if fault.Confirm != "" {
				c.condition(place.To("confirm"), fault.Confirm, now)
			}
		case step.Kind == StepRestore:
			for j := range fault.Restore {
				act(faultAt(name).To("restore").Item(j), &fault.Restore[j])
			}
			if fault.Restored != "" {
				c.condition(faultAt(name).To("restored"), fault.Restored, now)
			}
		}
	}
	if len(s.FaultNames()) > 0 {
		now.noBefore = ""
	}
	return now
}

// further adds the fields of a further operation, under its name.
func (c checker) further(at path, step Step, fields map[string]bool) {
	if !c.known(at.To("start"), "operation", step.Start, names(c.project.Operations)) || step.As == "" {
		return
	}
	c.fieldName(at.To("as"), step.As)
	if fields[step.As] || fields[field.Starting(step.As)] || slices.Contains([]string{"workloads", "witnesses", "starting", "gate_holding"}, step.As) {
		c.Report(at.To("as"), "duplicate name %q, which a field or another operation has; choose another", step.As)
	}
	fields[field.Starting(step.As)] = true
	for _, name := range c.project.Operations[step.Start].fields() {
		fields[field.Join(step.As, name)] = true
	}
}
