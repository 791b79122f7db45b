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
		if s.Fault != nil {
			s.Steps = append(s.Steps, Step{Kind: StepInject})
		}
	}
	if len(s.Steps) > maxSteps {
		c.Report(at("steps"), "%d steps are over the limit of %d; split the scenario", len(s.Steps), maxSteps)
	}
	seen := map[StepKind]bool{}
	starts := func(step Step) bool { return step.Kind == StepStart }
	for i := range s.Steps {
		place, step := at("steps").Item(i), &s.Steps[i]
		if step.Kind == "" {
			c.mapStep(place, step)
			continue
		}
		switch {
		case seen[step.Kind] && step.Kind == StepStart:
			c.Report(place, "the operation is started twice; write the second as {start: %s, as: NAME}", s.Operation)
		case seen[step.Kind]:
			c.Report(place, "%s comes twice, and a scenario has one fault; remove this step", step.Kind)
		case step.Kind != StepStart && s.Fault == nil:
			c.Report(place, "there is no fault to %s; add one, or remove this step", step.Kind)
		case step.Kind == StepRestore && !seen[StepInject]:
			c.Report(place, "restore comes before inject; move it after")
		case step.Kind == StepInject && s.Gate != nil && !slices.ContainsFunc(s.Steps[:i], starts):
			c.Report(place, "inject waits for the gate, which no call can reach before start; move start above it")
		case step.Kind == StepRestore && !slices.ContainsFunc(s.Steps[:i], starts) && slices.ContainsFunc(s.Steps[i:], starts):
			c.Report(place, "the fault is undone before the operation starts, so it would miss it; move start above restore")
		}
		seen[step.Kind] = true
	}
	if !seen[StepStart] {
		c.Report(at("steps"), "the operation is never started; add the step start")
	}
	if s.Fault != nil && !seen[StepInject] {
		c.Report(at("steps"), "the fault is never injected; add the step inject")
	}
	if seen[StepInject] && !seen[StepRestore] {
		s.Steps = append(s.Steps, Step{Kind: StepRestore})
	}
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
	now := scope{fields: c.harnessFields(), noBefore: notYetInjected}
	if s.Fault == nil {
		now.noBefore = noFault
	}
	if s.Gate != nil {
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
		case step.Kind == StepInject && s.Fault != nil:
			if s.Fault.Pod != "" {
				c.reads(at("fault", "pod"), c.compile(at("fault", "pod"), s.Fault.Pod, expr.Compile), now)
			}
			now.noBefore = ""
			for j := range s.Fault.Inject {
				act(at("fault", "inject").Item(j), &s.Fault.Inject[j])
			}
			if s.Gate != nil && s.Gate.Until != "" {
				c.condition(at("gate", "until"), s.Gate.Until, now)
			}
			if s.Fault.Confirm != "" {
				c.condition(at("fault", "confirm"), s.Fault.Confirm, now)
			}
		case step.Kind == StepRestore && s.Fault != nil:
			for j := range s.Fault.Restore {
				act(at("fault", "restore").Item(j), &s.Fault.Restore[j])
			}
			if s.Fault.Restored != "" {
				c.condition(at("fault", "restored"), s.Fault.Restored, now)
			}
		}
	}
	if s.Fault != nil {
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
