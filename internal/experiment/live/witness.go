package live

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

const statusTimeout = 10 * time.Second

// witnesses counts the calls that really arrived. The rig keeps the counts, so they survive a change of worker.
func (ob *observer) witnesses(ctx context.Context) (field.Set, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := ob.ns.rig.Status(ctx)
	if err != nil {
		return nil, err
	}
	return witnessFields(slices.Sorted(maps.Keys(ob.ns.project.Witnesses)), status)
}

func witnessFields(witnesses []string, status rig.Status) (field.Set, error) {
	fields := field.Set{field.GateHolding: field.Bool(status.Holding)}
	var all rig.Tally
	var unidentified error
	for _, name := range witnesses {
		tally, counted := status.Witnesses[name]
		if !counted {
			return nil, verdict.Found(verdict.TargetChanged, "the rig has no count for witness %s", name)
		}
		if u := tally.Unidentified; u != nil && unidentified == nil {
			unidentified = verdict.Found(verdict.CallUnidentified, "call %d to witness %s has no identity: %s", u.Call, name, u.Reason)
		}
		all.Calls += tally.Calls
		all.Duplicates += tally.Duplicates
		all.Arriving += tally.Arriving
		setCounts(fields, field.OfWitness(name, field.Calls), field.OfWitness(name, field.Duplicates), tally)
		fields[field.OfWitness(name, field.Callers)] = field.Int(len(tally.Callers))
	}
	if len(witnesses) > 0 {
		setCounts(fields, field.PhysicalCalls, field.DuplicateCalls, all)
	}
	return fields, unidentified
}

// setCounts does not claim that there is no duplicate while a call that may be one is still arriving.
func setCounts(fields field.Set, calls, duplicates string, tally rig.Tally) {
	fields[calls] = field.Int(tally.Calls)
	if tally.Duplicates > 0 || tally.Arriving == 0 {
		fields[duplicates] = field.Int(tally.Duplicates)
	}
}

// gateID names a namespace's one gate in the rig.
const gateID = "gate"

// A gate has a witness hold its answer to one call, so that the fault meets the application in mid-operation.
type gate struct {
	ns *Namespace
	// spec is nil in a scenario that has no gate.
	spec *scenarios.Gate
}

// active is false in a control's unharmed pass, where no fault would come to release the call.
func (g gate) active() bool { return g.spec != nil && g.ns.store.read().Pass == evidence.Begun }

func (g gate) arm(ctx context.Context) error {
	if !g.active() {
		return nil
	}
	return g.ns.rig.Arm(ctx, gateID, g.spec.Witness, g.spec.Call)
}

// await returns once the call has arrived.
func (g gate) await(ctx context.Context) error {
	status, err := g.ns.rig.Await(ctx, gateID)
	if !status.Reached && (err == nil || errors.Is(ctx.Err(), context.DeadlineExceeded)) {
		return verdict.Found(verdict.GateNotReached, "witness %s never got call %d", g.spec.Witness, g.spec.Call)
	}
	return err
}

// holder names the pod whose call the gate holds, if it is one of these.
func (g gate) holder(ctx context.Context, pods []kube.Pod) (string, error) {
	if !g.active() {
		return "", nil
	}
	status, err := g.ns.rig.Await(ctx, gateID)
	if i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return pod.Status.PodIP == status.Caller }); err == nil && i >= 0 {
		return pods[i].Name, nil
	}
	return "", err
}

// beforeInjection stores whether the caller is still waiting. A retry keeps the first answer, because the
// first attempt's fault may have disconnected the caller since.
func (g gate) beforeInjection(ctx context.Context) error {
	if !g.active() || g.ns.store.read().GateWasHolding != nil {
		return nil
	}
	status, err := g.ns.rig.Await(ctx, gateID)
	if err != nil {
		return err
	}
	return g.ns.store.change(func(s *state) { s.GateWasHolding = &status.Holding })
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
	status, err := request(ctx, gateID)
	return status.Held || status.Holding || cutsCaller && *g.ns.store.read().GateWasHolding, err
}

// releaseLate releases the call that afterInjection left waiting for an until condition.
func (g gate) releaseLate(ctx context.Context) (err error) {
	if g.active() && g.spec.Until != "" {
		_, err = g.ns.rig.Release(ctx, gateID)
	}
	return err
}
