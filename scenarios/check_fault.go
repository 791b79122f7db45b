package scenarios

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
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
		if fault != nil && fault.HeldOnly {
			c.heldOnly(faultAt(name), fault, gate)
		}
	}
}

func (c checker) fault(at path, f *Fault) {
	c.positive(at.To("within"), f.Within)
	if !c.known(at.To("kind"), "kind of fault", string(f.Kind), names(faultKinds)) {
		return
	}
	c.keysOfKind(at, f.Kind)
	if f.For != nil && *f.For < f.TimeToAct() {
		c.Report(at.To("for"), "the fault would be gone before any exchange had felt its delay of %s; write at least that", f.TimeToAct())
	}
	if check := f.Kind.Traits().check; check != nil {
		check(c, at, f)
	}
	for key, length := range map[string]int{
		"headroom": len(f.Headroom), "env": len(f.Env), "inject": len(f.Inject), "restore": len(f.Restore),
		"confirm": len(f.Confirm), "restored": len(f.Restored), "pod": len(f.Pod), "link": len(f.Link), "from": len(f.From),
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

var revision = regexp.MustCompile(`^\w[\w./+@~^-]*$`)

func (c checker) rolloutFault(at path, f *Fault) {
	if len(f.From) > 1 || len(f.From) == 1 && (!revision.MatchString(f.From[0]) || strings.Contains(f.From[0], "..")) {
		c.Report(at.To("from"), "this is not one commit; write a tag, a branch, an ID or HEAD~1")
	}
}

// upgradesComeFirst refuses an upgrade that would be a mere restart, since any rollout brings the candidate's images.
func (c checker) upgradesComeFirst(s *Scenario) {
	rolled := map[Workload]bool{}
	for _, in := range s.Injections() {
		if in.Fault.Revision() != "" && rolled[in.Fault.Target] && !in.Repeat {
			c.Report(faultAt(in.ID).To("from"), "an earlier rollout has upgraded %s already; move this key to that one", in.Fault.Target)
		}
		rolled[in.Fault.Target] = rolled[in.Fault.Target] || in.Fault.Kind == Rollout
	}
}
