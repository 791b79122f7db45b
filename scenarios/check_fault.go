package scenarios

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/internal/model/toxic"
)

const (
	maxFaults = 16
	// A kubelet runs at most 110 pods.
	maxReplicas = 100
)

func (c checker) faults(s *Scenario) {
	switch {
	case s.Fault != nil && len(s.Faults) > 0:
		c.Report(at("faults"), "fault and faults exclude each other; give the single fault a name under faults")
	case len(s.Faults) > maxFaults:
		c.Report(at("faults"), "%d faults are over the limit of %d; split the scenario", len(s.Faults), maxFaults)
	case s.Fault != nil && s.Fault.Gate != nil:
		c.Report(at("fault", "gate"), "the gate of a single fault stands beside it; move it up one level")
	case s.Gate != nil && len(s.Faults) > 0:
		c.Report(at("gate"), "this does not say which fault the gate is for; move it into that fault")
	case s.Gate != nil && s.Fault == nil:
		c.Report(at("gate"), "a gate holds its call until the fault is applied, and there is no fault; add one, or remove the gate")
	}
	for name := range s.Faults {
		c.label(faultAt(name), name)
	}
	for _, name := range s.FaultNames() {
		fault, gate := s.fault(name)
		if gate != nil {
			c.gate(gateAt(name), gate)
		}
		if fault != nil {
			c.fault(faultAt(name), fault)
		}
	}
}

func (c checker) fault(at path, f *Fault) {
	c.positive(at.To("within"), f.Within)
	if !c.known(at.To("kind"), "kind of fault", string(f.Kind), names(faultKinds)) {
		return
	}
	c.keysOfKind(at, f.Kind)
	if f.For != nil && *f.For < f.Delay() {
		c.Report(at.To("for"), "the fault would be gone before any exchange had felt its delay of %s; write at least that", f.Delay())
	}
	if check := f.Kind.Traits().check; check != nil {
		check(c, at, f)
	}
	for key, length := range map[string]int{
		"headroom": len(f.Headroom), "env": len(f.Env), "inject": len(f.Inject), "restore": len(f.Restore),
		"confirm": len(f.Confirm), "restored": len(f.Restored), "pod": len(f.Pod),
	} {
		if length == 0 && c.Has(at.To(key)) {
			c.Report(at.To(key), "the value is empty; give one")
		}
	}
}

func (c checker) keysOfKind(at path, kind FaultKind) {
	keys := kind.Traits()
	for _, key := range keys.Required {
		if !c.Has(at.To(key)) {
			c.Report(at.To(key), "a %s fault needs this key; add it", kind)
		}
	}
	allowed := slices.Concat(keys.Required, keys.Optional, []string{"confirm", "within"})
	if kind.Lasts() {
		allowed = append(allowed, "for")
	}
	allowed = slices.Compact(slices.Sorted(slices.Values(allowed)))
	for _, key := range c.Keys(at) {
		if key != "kind" && key != "gate" && !slices.Contains(allowed, key) {
			c.Report(at.To(key), "this key does not belong to a %s fault; remove it (the kind takes %s)", kind, strings.Join(allowed, ", "))
		}
	}
}

func (c checker) scaleFault(at path, f *Fault) {
	f.Replicas = cmp.Or(f.Replicas, new(0))
	if *f.Replicas < 0 || *f.Replicas > maxReplicas {
		c.Report(at.To("replicas"), "%d replicas cannot run on one node; write a count from 0 to %d", *f.Replicas, maxReplicas)
	}
	if f.Target.Kind == "DaemonSet" {
		c.Report(at.To("target"), "a DaemonSet cannot be scaled; use pod-delete")
	}
}

func (c checker) memoryFault(at path, f *Fault) {
	for i := 1; i < len(f.Headroom); i++ {
		if f.Headroom[i] >= f.Headroom[i-1] {
			c.Report(at.To("headroom").Item(i), "%s is not below the step before it; list the headroom from most to least", f.Headroom[i])
		}
	}
}

func (c checker) configSkewFault(at path, f *Fault) {
	if len(f.Env) > 0 {
		c.env(at.To("env"), f.Env)
	}
}

func (c checker) networkFault(at path, f *Fault) {
	switch c.oneOf(at, map[string]bool{"link": c.Has(at.To("link")), "to": c.Has(at.To("to"))}) {
	case "link":
		c.known(at.To("link"), "link", f.Link, names(c.project.Links))
		c.onlyWith(at, "to", false, "from")
	case "to":
		c.link(at, f.From, &f.To)
		if slices.Contains(c.project.Egress, f.To) {
			c.Report(at.To("to"), "evidence describes this fault, and names no outside host; give the link a name under the project's links")
		}
	}
	c.oneOf(at, map[string]bool{"toxic": f.Toxic != nil, "down": f.Down})
	if f.Toxic != nil {
		c.toxic(at.To("toxic"), f.Toxic)
	}
}

func (c checker) toxic(at path, t *Toxic) {
	if t.Name != "" {
		c.token(at.To("name"), t.Name)
	}
	t.Name = cmp.Or(t.Name, t.Type+"_"+t.Stream)
	validAttributes := true
	for _, p := range toxic.Check(t.Type, t.Stream, *cmp.Or(t.Toxicity, new(1.0)), t.Attributes) {
		if p.Choices != nil {
			p.Message += "; " + strictyaml.Suggest(p.Name, p.Choices)
		}
		c.Report(at.To(p.At...), "%s", p.Message)
		validAttributes = validAttributes && p.At[0] != "attributes"
	}
	// An absent attribute is written out as 0, so that both spellings have one digest.
	values := map[string]int64{}
	for _, name := range toxic.Attributes[t.Type] {
		values[name] = t.Attributes[name]
	}
	t.Attributes = values

	// Toxiproxy accepts these, but a scenario that used one would test nothing.
	switch {
	case t.Type == toxic.Noop:
		c.Report(at.To("type"), "a noop toxic does nothing; choose from %s", strings.Join(names(toxic.Attributes), ", "))
	case !validAttributes:
	case t.Type == "latency" && values["latency"] == 0 && values["jitter"] == 0:
		c.Report(at.To("attributes"), "a latency of 0 would do nothing; set latency, in milliseconds")
	case t.Type == "slow_close" && values["delay"] == 0:
		c.Report(at.To("attributes"), "a delay of 0 would do nothing; set delay, in milliseconds")
	case t.Type == "bandwidth" && values["rate"] == 0:
		c.Report(at.To("attributes"), "a rate of 0 would stall the proxy for good; set rate, in KB/s, or use a timeout toxic to stop all data")
	}
}
