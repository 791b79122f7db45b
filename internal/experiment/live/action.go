package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

const injectAction = "inject"

func (ops *operations) Do(ctx context.Context, step int) error {
	if err := ops.ns.connect(ctx); err != nil {
		return err
	}
	return ops.sendOnce(ctx, fmt.Sprintf("step %d (do)", step), *ops.scenario.Steps[step-1].Do)
}

// sendInject sends a custom fault's inject probes.
func (ops *operations) sendInject(ctx context.Context, id string, probes []scenarios.Probe) error {
	return recode(ops.sendOnce(ctx, strings.TrimSpace(injectAction+" "+id), probes...), verdict.FaultNotActivated, verdict.OperationRejected)
}

// sendRestore sends a custom fault's restore probes. Unlike other actions, they are repeated until they succeed.
func (ops *operations) sendRestore(ctx context.Context, probes []scenarios.Probe) error {
	var scope *probe.Scope
	ops.ns.store.locked(func(s *state) { scope = ops.restoreScope(s) })
	return recode(ops.sendAction(ctx, "restore", probes, scope), verdict.RollbackFailed, verdict.OperationRejected, verdict.OperationUnknown)
}

// sendOnce sends an action at most once, by storing that it was sent before sending it.
func (ops *operations) sendOnce(ctx context.Context, name string, probes ...scenarios.Probe) error {
	var sent, answered bool
	var scope *probe.Scope
	err := ops.ns.store.change(func(s *state) {
		answered, sent = s.Actions[name]
		s.Actions[name] = answered
		scope = ops.scope(s, "")
		if strings.HasPrefix(name, injectAction) && !sent {
			s.Early.Injected = s.Early.Injected || s.Operations[""] == nil
		}
	})
	if err != nil || answered {
		return err
	} else if sent {
		return verdict.Finding{Code: verdict.ObservationGap, Check: name, Detail: "the worker stopped while it was in flight, so its outcome is unknown"}
	}
	if err := ops.sendAction(ctx, name, probes, scope); err != nil {
		return err
	}
	return ops.ns.store.change(func(s *state) { s.Actions[name] = true })
}

// sendAction stores each answer at once: if a later probe fails, the restoration still needs what this one saved.
func (ops *operations) sendAction(ctx context.Context, name string, probes []scenarios.Probe, scope *probe.Scope) error {
	for _, p := range probes {
		fields, err := ops.ns.prober.Act(ctx, p, scope)
		if err != nil {
			return probeFinding(name, err)
		}
		if err := ops.ns.store.change(func(s *state) { s.ActionFields = s.ActionFields.With("", fields) }); err != nil {
			return err
		}
	}
	return nil
}

// probeFinding distinguishes a request that the application rejected from one whose answer never came.
func probeFinding(what string, err error) error {
	if finding, ok := verdict.AsFinding(err); ok {
		finding.Check = what
		return finding
	}
	if rejection, ok := errors.AsType[probe.Rejection](err); ok {
		return verdict.Finding{Code: verdict.OperationRejected, Check: what, Want: rejection.Want, Got: rejection.Got}
	}
	return verdict.Finding{Code: verdict.OperationUnknown, Check: what, Detail: err.Error()}
}

// recode reports the failure of a custom fault's probe under the fault's own code.
func recode(err error, to verdict.Code, from ...verdict.Code) error {
	if finding, ok := verdict.AsFinding(err); ok && slices.Contains(from, finding.Code) {
		finding.Code = to
		return finding
	}
	return err
}
