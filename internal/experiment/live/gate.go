package live

import (
	"cmp"
	"context"
	"errors"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// A gate has the rig hold one call, so that the fault meets the application in mid-operation.
type gate struct {
	ns *Namespace
	// id is that of its fault in the rig, and spec is nil if that has no gate.
	id   string
	spec *scenarios.Gate
}

func gateOf(ns *Namespace, in scenarios.Injection) gate {
	return gate{ns: ns, id: traffic.FaultID(in.ID), spec: in.Gate}
}

// firstGates count calls from the scenario's start. That of a repeated fault counts from its own inject step.
func firstGates(ns *Namespace, scenario scenarios.Scenario) (gates []gate) {
	for _, in := range scenario.Injections() {
		if !in.Repeat {
			gates = append(gates, gateOf(ns, in))
		}
	}
	return gates
}

// active is false in a control's unharmed pass, where no fault would come to release the call.
func (g gate) active() bool { return g.spec != nil && g.ns.store.read().Pass == evidence.Begun }

func (g gate) arm(ctx context.Context) error {
	if !g.active() {
		return nil
	}
	request := rig.GateRequest{ID: g.id, Call: g.spec.Call, Witness: g.spec.Witness, Match: g.spec.Match, AtRequest: g.spec.At == scenarios.AtRequest}
	if written, has := g.spec.LinkIn(g.ns.project); has {
		link, err := g.ns.link(written)
		if err != nil {
			return err
		}
		request.Link = &link
	}
	return g.ns.rig.Arm(ctx, request)
}

// await returns once the call has arrived.
func (g gate) await(ctx context.Context) error {
	status, err := g.ns.rig.Await(ctx, g.id)
	switch {
	case status.Reached || err != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded):
		return err
	case g.spec.Witness == "":
		link := cmp.Or(g.spec.Link, "to "+g.spec.To.String())
		return verdict.Found(verdict.GateNotReached, "link %s never had the %s of matching exchange %d", link, g.spec.At, g.spec.Call)
	}
	return verdict.Found(verdict.GateNotReached, "witness %s never got call %d", g.spec.Witness, g.spec.Call)
}

// holder chooses the pod at either end of the held call, if it is one of these. The caller comes first.
func (g gate) holder(ctx context.Context, pods []kube.Pod) (choice fault.Choice, err error) {
	if !g.active() {
		return choice, nil
	}
	status, err := g.ns.rig.Await(ctx, g.id)
	for _, pod := range pods {
		switch string(pod.UID) {
		case status.Caller:
			return fault.Choice{Pod: pod.Name, Container: pod.ContainerWith(status.Container)}, err
		case status.Callee:
			choice.Pod = pod.Name
		}
	}
	return choice, err
}

// beforeInjection stores whether the caller is still waiting. A retry keeps the first answer, because the
// first attempt's fault may have disconnected the caller since.
func (g gate) beforeInjection(ctx context.Context) error {
	if _, known := g.wasHolding(); !g.active() || known {
		return nil
	}
	status, err := g.ns.rig.Await(ctx, g.id)
	if err != nil {
		return err
	}
	return g.ns.store.change(func(s *state) { s.WasHolding[g.id] = status.Holding })
}

func (g gate) wasHolding() (holding, known bool) {
	g.ns.store.locked(func(s *state) { holding, known = s.WasHolding[g.id] })
	return holding, known
}

// afterInjection reports whether the call was held until the fault was in force. It releases the call, unless
// the gate has an until condition. cutsCaller says that the fault itself may have ended the call.
func (g gate) afterInjection(ctx context.Context, cutsCaller bool) (held bool, err error) {
	if !g.active() {
		return false, nil
	}
	request := g.ns.rig.Release
	if g.spec.Until != "" {
		request = g.ns.rig.Await
	}
	status, err := request(ctx, g.id)
	wasHolding, _ := g.wasHolding()
	return status.Held || status.Holding || cutsCaller && wasHolding, err
}

// releaseLate releases the call that afterInjection left waiting for an until condition.
func (g gate) releaseLate(ctx context.Context) (err error) {
	if g.active() && g.spec.Until != "" {
		_, err = g.ns.rig.Release(ctx, g.id)
	}
	return err
}
