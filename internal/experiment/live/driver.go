package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/scenarios"
)

// faultID names a namespace's one fault.
const faultID = "fault"

// A driver implements experiment.FaultDriver. Package fault does the work of each kind, and the driver adds
// what all kinds share: the victim, the gate and the identities that preflight pinned.
type driver struct {
	ns   *Namespace
	ops  *operations
	gate gate
	// spec is read only by Plan. Every later step has it in the plan.
	spec *scenarios.Fault
}

func (d *driver) AwaitGate(ctx context.Context) error {
	if err := d.ns.connect(ctx); err != nil {
		return err
	}
	return d.gate.await(ctx)
}

func (d *driver) Plan(ctx context.Context, named func(pod string) bool) (experiment.Plan, error) {
	if err := d.ns.connect(ctx); err != nil {
		return nil, err
	}
	choice, err := d.victim(ctx, named)
	if err != nil {
		return nil, err
	}
	plan, err := fault.Prepare(ctx, d.env(nil), *d.spec, faultID, choice)
	if err != nil {
		return nil, err
	}
	return json.Marshal(plan)
}

func (d *driver) Revalidate(ctx context.Context, pinned evidence.Identity, plan experiment.Plan) error {
	if err := d.ns.config.CheckContract(ctx); err != nil {
		return err
	}
	p, err := d.open(ctx, plan)
	if err != nil {
		return err
	}
	if err := d.ns.kube.Revalidate(ctx, pinned); err != nil {
		return err
	}
	return fault.Revalidate(ctx, d.env(nil), p)
}

func (d *driver) Inject(ctx context.Context, plan experiment.Plan) (gateHeld bool, err error) {
	p, err := d.open(ctx, plan)
	if err != nil {
		return false, err
	}
	if err := d.gate.beforeInjection(ctx); err != nil {
		return false, err
	}
	if err := fault.Inject(ctx, d.env(d.ops.sendInject), p); err != nil {
		return false, err
	}
	return d.gate.afterInjection(ctx, p.Spec.Kind.Traits().CutsCaller)
}

func (d *driver) Confirm(ctx context.Context, plan experiment.Plan) (evidence.Proof, error) {
	p, err := d.open(ctx, plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	if err := d.gate.releaseLate(ctx); err != nil {
		return evidence.Proof{}, err
	}
	return fault.Confirm(ctx, d.env(nil), p)
}

func (d *driver) Renew(ctx context.Context, plan experiment.Plan) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	p, err := d.open(ctx, plan)
	if err != nil {
		return err
	}
	return fault.Renew(ctx, d.env(nil), p)
}

func (d *driver) Restore(ctx context.Context, plan experiment.Plan) (evidence.Proof, error) {
	p, err := d.open(ctx, plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	if err := d.ns.kube.Verify(ctx); err != nil {
		return evidence.Proof{}, err
	}
	// The gate is no part of the fault, so a rig that is gone must not stop the rollback.
	_ = d.gate.releaseLate(ctx)
	return fault.Restore(ctx, d.env(d.ops.sendRestore), p)
}

// open decodes the plan, and connects to the namespace.
func (d *driver) open(ctx context.Context, plan experiment.Plan) (fault.Plan, error) {
	p, err := readPlan(plan)
	if err != nil {
		return p, err
	}
	return p, d.ns.connect(ctx)
}

func (d *driver) env(run func(context.Context, []scenarios.Probe) error) fault.Env {
	link := func(f scenarios.Fault) (network.Link, error) { return d.ns.link(f.LinkIn(d.ns.project)) }
	return fault.Env{Namespace: d.ns.kube, Rig: d.ns.rig, Run: run, Link: link}
}

// rollbackTimeout is the least time that a rollback waits for its proof, where no scenario says how long.
const rollbackTimeout = time.Minute

// RollBack undoes a fault that only its plan describes. The config needs no scenario and no objects, and
// the state file only for the values that a custom fault's probes saved.
func RollBack(ctx context.Context, config Config, plan experiment.Plan) (evidence.Proof, error) {
	p, err := readPlan(plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	env, err := Open(config, scenarios.Scenario{})
	if err != nil {
		return evidence.Proof{}, err
	}
	defer env.Close()
	env.store.locked(func(s *state) { s.Ref, s.Instance = p.Namespace, cmp.Or(s.Instance, p.Rig) })
	ctx, cancel := context.WithTimeout(ctx, max(rollbackTimeout, p.Spec.Within.Std()))
	defer cancel()
	return env.Restore(ctx, plan)
}

// ProvedByObservation reports whether the plan's fault has a restored condition, which RollBack cannot check.
func ProvedByObservation(plan experiment.Plan) bool {
	p, err := readPlan(plan)
	return err == nil && p.Spec.Restored != ""
}

func readPlan(plan experiment.Plan) (p fault.Plan, err error) {
	if err := json.Unmarshal(plan, &p); err != nil {
		return p, fmt.Errorf("read the fault's plan: %w", err)
	}
	return p, nil
}
