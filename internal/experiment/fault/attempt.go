package fault

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

const (
	retryInterval = 100 * time.Millisecond
	// maxOutageWait is how old an outage must be before a rollback stops waiting for its end.
	maxOutageWait = 3 * time.Minute
)

// A pendingError means that an attempt should be repeated, and says what it saw.
type pendingError struct {
	saw string
	// undone means that the fault is gone, and only the application's recovery is outstanding.
	undone bool
}

func (w pendingError) Error() string { return w.saw }

func notYet(format string, args ...any) error { return pendingError{saw: fmt.Sprintf(format, args...)} }

func notRecovered(format string, args ...any) error {
	return pendingError{saw: fmt.Sprintf(format, args...), undone: true}
}

func changed(format string, args ...any) error {
	return verdict.Found(verdict.TargetChanged, format, args...)
}

var (
	errFenced = verdict.Found(verdict.FaultNotActivated, "the fault was restored already, and is never applied after that")
	errLapsed = verdict.Found(verdict.FaultLapsed, "the fault ended before it was restored")

	neverApplied = evidence.Proof{Summary: "the fault was never applied, and now cannot be"}
)

// retry repeats an attempt until it succeeds or has a finding. A failure counts only if the cluster was healthy
// throughout.
func retry(ctx context.Context, env Env, p Plan, failure verdict.Code, try func(kind) (evidence.Proof, error)) (evidence.Proof, error) {
	began := time.Now()
	proof, err := poll(ctx, env, p, failure, try)
	if finding, _ := verdict.AsFinding(err); finding.Code == failure || finding.Code == verdict.NotConverged {
		err = attributeToOutage(err, began, func(origin time.Time) []evidence.Outage {
			return env.Namespace.Outages(context.WithoutCancel(ctx), origin)
		})
	}
	return proof, err
}

// attributeToOutage replaces a finding that an outage may have caused. A failed rollback becomes a plain error, so that
// it is retried.
func attributeToOutage(err error, began time.Time, outagesSince func(time.Time) []evidence.Outage) error {
	finding, _ := verdict.AsFinding(err)
	outages := outagesSince(began)
	switch {
	case len(outages) == 0:
		return err
	case finding.Code != verdict.RollbackFailed:
		return errors.Join(outages[0].Excuse(finding), err)
	}
	for _, outage := range outagesSince(time.Now().Add(-maxOutageWait)) {
		if outage.Ongoing && outage.From == 0 {
			return errors.Join(verdict.Found(verdict.RollbackFailed, "%s: %s", outage, finding.Sentence()), err)
		}
	}
	return fmt.Errorf("%s during the rollback: %s", outages[0], err.Error())
}

// poll repeats an attempt until the context ends, and then returns the failure code with what it last saw.
func poll(ctx context.Context, env Env, p Plan, failure verdict.Code, try func(kind) (evidence.Proof, error)) (evidence.Proof, error) {
	last := pendingError{saw: "the cluster gave no answer"}
	for {
		var proof evidence.Proof
		podsChanged := env.Namespace.Changed()
		k, err := p.verify(ctx, env)
		if err == nil {
			proof, err = try(k)
		}
		err = classify(err, failure)
		if _, found := verdict.AsFinding(err); found || err == nil {
			return proof, err
		}
		if errors.As(err, &last) {
			err = nil
		}
		if last.undone && env.undoneIsEnough {
			return evidence.Proof{Summary: "the fault is undone; under the faults that remain, " + last.saw}, nil
		}
		// Without the rig that it was enrolled with, the application can reach nothing and is not to blame.
		if last.undone && errors.Is(env.Rig.Ping(ctx), rig.ErrRestarted) {
			return evidence.Proof{Summary: "the fault is undone"}, rig.ErrRestarted
		}
		select {
		case <-podsChanged:
		case <-time.After(retryInterval):
		case <-ctx.Done():
			if last.undone {
				proof, failure = evidence.Proof{Summary: "the fault is undone, but " + last.saw}, verdict.NotConverged
			}
			return proof, errors.Join(verdict.Found(failure, "%s", last.saw), err, ctx.Err())
		}
	}
}

// classify turns a definite refusal into a finding. The raw error stays beside it, for the local log.
func classify(err error, failure verdict.Code) error {
	if _, found := verdict.AsFinding(err); found {
		return err
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return errors.Join(verdict.Found(failure, "the API server refused: %s", apierrors.ReasonForError(err)), err)
	}
	problem, ok := errors.AsType[*rig.Problem](err)
	switch {
	case !ok:
		return err
	case problem.Kind == rig.WrongTarget:
		return errors.Join(changed("%s", problem.Detail), err)
	}
	return errors.Join(verdict.Found(failure, "%s", problem.Detail), err)
}

// inForce is nil for a fault that the rig is applying.
func inForce(state rig.State) error {
	switch state {
	case rig.Applied:
		return nil
	case rig.Restored:
		return errFenced
	case rig.Lapsed:
		return errLapsed
	}
	return notYet("the rig has not applied the fault")
}

func lapse(state rig.State) error {
	if state == rig.Lapsed {
		return errLapsed
	}
	return nil
}

func notFound(target scenarios.Workload, format string, args ...any) error {
	return verdict.Finding{Code: verdict.TargetNotFound, Check: target.String(), Detail: fmt.Sprintf(format, args...)}
}
