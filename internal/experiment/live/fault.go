package live

import (
	"context"
	"errors"
	"time"

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A namespace has one gate and one fault.
const gateID, faultID = "gate", "fault"

func (l *Environment) gated() bool { return l.scenario.Gate != nil && l.read().Pass == evidence.Begun }

// lingers reports whether the gate stays shut after the injection, until the next thing is asked of the fault.
func (l *Environment) lingers() bool { return l.gated() && l.scenario.Gate.Until != "" }

func (l *Environment) endLingering(ctx context.Context) (err error) {
	if l.lingers() {
		_, err = l.rig.Release(ctx, gateID)
	}
	return err
}

// AwaitGate waits for the call whose answer is withheld.
func (l *Environment) AwaitGate(ctx context.Context) error {
	if err := l.connect(ctx); err != nil {
		return err
	}
	gate, err := l.rig.Await(ctx, gateID)
	if !gate.Reached && (err == nil || errors.Is(ctx.Err(), context.DeadlineExceeded)) {
		spec := l.scenario.Gate
		return verdict.Found(verdict.GateNotReached, "witness %s never got call %d", spec.Witness, spec.Call)
	}
	return err
}

// Revalidate checks that nothing which preflight pinned has changed.
func (l *Environment) Revalidate(ctx context.Context, pinned evidence.Identity, plan experiment.Plan) error {
	if err := l.config.CheckContract(ctx); err != nil {
		return err
	}
	p, err := l.open(ctx, plan)
	if err != nil {
		return err
	}
	if err := l.namespace.Revalidate(ctx, pinned); err != nil {
		return err
	}
	return fault.Revalidate(ctx, l.faultEnv(nil), p)
}

// Inject applies the fault, and then lets the gate's answer go, unless the gate lingers.
func (l *Environment) Inject(ctx context.Context, plan experiment.Plan) (gateHeld bool, err error) {
	p, err := l.open(ctx, plan)
	if err != nil {
		return false, err
	}
	if l.gated() && l.read().GateWasHolding == nil {
		gate, err := l.rig.Await(ctx, gateID)
		if err != nil {
			return false, err
		}
		if err := l.change(func(s *state) { s.GateWasHolding = &gate.Holding }); err != nil {
			return false, err
		}
	}
	env := l.faultEnv(func(ctx context.Context, probes []scenarios.Probe) error {
		return recode(l.once(ctx, injectAction, probes...), verdict.OperationRejected, verdict.FaultNotActivated)
	})
	if err := fault.Inject(ctx, env, p); err != nil || !l.gated() {
		return false, err
	}
	settle := l.rig.Release
	if l.lingers() {
		settle = l.rig.Await
	}
	gate, err := settle(ctx, gateID)
	// Some faults end the held call themselves.
	return gate.Held || gate.Holding || l.scenario.Fault.Kind.Traits().CutsCaller && *l.read().GateWasHolding, err
}

// Confirm measures that the fault took effect.
func (l *Environment) Confirm(ctx context.Context, plan experiment.Plan) (evidence.Proof, error) {
	p, err := l.open(ctx, plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	if err := l.endLingering(ctx); err != nil {
		return evidence.Proof{}, err
	}
	return fault.Confirm(ctx, l.faultEnv(nil), p)
}

// Renew extends the fault's lease.
func (l *Environment) Renew(ctx context.Context, plan experiment.Plan) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	p, err := l.open(ctx, plan)
	if err != nil {
		return err
	}
	return fault.Renew(ctx, l.faultEnv(nil), p)
}

// Restore undoes the fault, in the very namespace where it was applied.
func (l *Environment) Restore(ctx context.Context, plan experiment.Plan) (evidence.Proof, error) {
	p, err := l.open(ctx, plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	if err := l.namespace.Verify(ctx); err != nil {
		return evidence.Proof{}, err
	}
	// The gate is no part of the fault, so a rig that is gone must not stop the rollback.
	_ = l.endLingering(ctx)
	return fault.Restore(ctx, l.faultEnv(func(ctx context.Context, probes []scenarios.Probe) error {
		err := l.act(ctx, "restore", probes, l.restoringScope())
		return recode(recode(err, verdict.OperationRejected, verdict.RollbackFailed), verdict.OperationUnknown, verdict.RollbackFailed)
	}), p)
}

func (l *Environment) open(ctx context.Context, plan experiment.Plan) (p fault.Plan, err error) {
	if p, err = readPlan(plan); err != nil {
		return p, err
	}
	return p, l.connect(ctx)
}

func (l *Environment) faultEnv(run func(context.Context, []scenarios.Probe) error) fault.Env {
	return fault.Env{Namespace: l.namespace, Rig: l.rig, Run: run}
}

// recode gives a custom fault's probes the fault's own codes.
func recode(err error, from, to verdict.Code) error {
	if finding, ok := verdict.AsFinding(err); ok && finding.Code == from {
		finding.Code = to
		return finding
	}
	return err
}
