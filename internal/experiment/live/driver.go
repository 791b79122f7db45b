package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A driver implements experiment.FaultDriver. Package fault does the work of each kind, and the driver adds
// what all kinds share: the victim, the gate and the identities that preflight pinned.
type driver struct {
	ns  *Namespace
	ops *operations
	// injections is empty in a rollback, which has only the plan.
	injections []scenarios.Injection
}

// injection finds a fault by its ID in the scenario or in the rig, with those that are injected before it.
func (d *driver) injection(id string) (in scenarios.Injection, earlier []scenarios.Injection) {
	for i, in := range d.injections {
		if traffic.FaultID(in.ID) == traffic.FaultID(id) {
			return in, d.injections[:i]
		}
	}
	return in, nil
}

func (d *driver) gate(id string) gate {
	in, _ := d.injection(id)
	return gateOf(d.ns, in)
}

func (d *driver) AwaitGate(ctx context.Context, id string) error {
	if err := d.ns.connect(ctx); err != nil {
		return err
	}
	if err := d.gate(id).arm(ctx); err != nil {
		return err
	}
	return d.gate(id).await(ctx)
}

// Plan waits for a target that is missing after an earlier fault, since it may be on its way back.
func (d *driver) Plan(ctx context.Context, id string, named func(pod string) bool) (plan experiment.Plan, err error) {
	if err := d.ns.connect(ctx); err != nil {
		return nil, err
	}
	in, earlier := d.injection(id)
	// When the time is up, the last attempt's finding says more than the timeout would.
	gaveUp := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, in.Fault.Within.Std(), true, func(context.Context) (bool, error) {
		plan, err = d.plan(ctx, in, named)
		finding, _ := verdict.AsFinding(err)
		return finding.Code != verdict.TargetNotFound || len(earlier) == 0, nil
	})
	if gaveUp != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return plan, err
}

func (d *driver) plan(ctx context.Context, in scenarios.Injection, named func(pod string) bool) (experiment.Plan, error) {
	choice, err := d.victim(ctx, in, named)
	if err != nil {
		return nil, err
	}
	plan, err := fault.Prepare(ctx, d.env(nil), *in.Fault, traffic.FaultID(in.ID), choice)
	if err != nil {
		return nil, err
	}
	if in.Fault.Kind.Traits().ReplacesPods {
		d.ns.followLogs(in.Fault.Target)
	}
	plan.MayBeReplaced = slices.ContainsFunc(d.injections, func(other scenarios.Injection) bool {
		return other.ID != in.ID && other.Fault.Target == in.Fault.Target && other.Fault.Kind.Traits().ReplacesPods
	})
	return json.Marshal(plan)
}

func (d *driver) Revalidate(ctx context.Context, pinned evidence.Identity, plan experiment.Plan) (repinned []evidence.Workload, err error) {
	if err := d.ns.config.CheckContract(ctx); err != nil {
		return nil, err
	}
	p, err := d.open(ctx, plan)
	if err != nil {
		return nil, err
	}
	if _, earlier := d.injection(p.ID); len(earlier) == 0 {
		err = d.ns.kube.Revalidate(ctx, pinned)
	} else {
		repinned, err = d.ns.kube.Repin(ctx, pinned, hitBy(earlier, pinned))
	}
	if err != nil {
		return nil, err
	}
	return repinned, fault.Revalidate(ctx, d.env(nil), p)
}

// hitBy lists the workloads that some faults were meant to change. A custom fault's probes can reach any.
func hitBy(faults []scenarios.Injection, pinned evidence.Identity) (hit []string) {
	for _, w := range pinned.Workloads {
		if slices.ContainsFunc(faults, func(in scenarios.Injection) bool {
			return in.Fault.Target.String() == w.Name || in.Fault.Kind.Traits().Scope == scenarios.OnNamespace
		}) {
			hit = append(hit, w.Name)
		}
	}
	return hit
}

func (d *driver) Inject(ctx context.Context, plan experiment.Plan) (gateHeld bool, err error) {
	p, err := d.open(ctx, plan)
	if err != nil {
		return false, err
	}
	in, _ := d.injection(p.ID)
	gate := gateOf(d.ns, in)
	if err := gate.beforeInjection(ctx); err != nil {
		return false, err
	}
	send := func(ctx context.Context, probes []scenarios.Probe) error { return d.ops.sendInject(ctx, in.ID, probes) }
	if err := fault.Inject(ctx, d.env(send), p); err != nil {
		return false, err
	}
	return gate.afterInjection(ctx, p.Spec.Kind.Traits().CutsCaller)
}

func (d *driver) Confirm(ctx context.Context, plan experiment.Plan) (evidence.Proof, error) {
	p, err := d.open(ctx, plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	if err := d.gate(p.ID).releaseLate(ctx); err != nil {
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
	return d.end(ctx, plan, fault.Restore)
}

func (d *driver) Undo(ctx context.Context, plan experiment.Plan) (evidence.Proof, error) {
	return d.end(ctx, plan, fault.Undo)
}

func (d *driver) end(ctx context.Context, plan experiment.Plan, with func(context.Context, fault.Env, fault.Plan) (evidence.Proof, error)) (evidence.Proof, error) {
	p, err := d.open(ctx, plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	if err := d.ns.kube.Verify(ctx); err != nil {
		return evidence.Proof{}, err
	}
	// The gate is no part of the fault, so a rig that is gone must not stop the rollback.
	_ = d.gate(p.ID).releaseLate(ctx)
	return with(ctx, d.env(d.ops.sendRestore), p)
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
	deployment := d.ns.config.Deployment
	return fault.Env{Namespace: d.ns.kube, Rig: d.ns.rig, Run: run, Candidate: deployment.Plan, Objects: deployment.Objects}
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
