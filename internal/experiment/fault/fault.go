// Package fault injects one fault into an experiment's namespace, proves that it took effect, and undoes it.
// Each kind has a file here, and a row in scenarios/fault_kinds.go that describes it to the rest of the program.
//
// Every function is idempotent, and any process that has the Plan may call it. An error that is a
// verdict.Finding is a definite result. Any other error leaves the outcome unknown.
package fault

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// A kind is one way to break something. Each method makes one attempt and never waits for the cluster: it
// returns notYet, and is called again.
type kind interface {
	// plan fills in the exact resource and its original state.
	plan(ctx context.Context, env Env, p *Plan, choice Choice) error
	revalidate(ctx context.Context, env Env, p Plan) error
	inject(ctx context.Context, env Env, p Plan) error
	confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error)
	restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error)
}

// A lasting kind could end before it is restored.
type lasting interface {
	// renew extends the lease, if the kind has one, and finds a fault that is no longer in force.
	renew(ctx context.Context, env Env, p Plan) error
}

// A kind that is heldByRig does not outlive the rig.
type heldByRig interface {
	// afterRig says what becomes of the fault then.
	afterRig() string
}

// kinds gives the implementation of each row of the table in scenarios/fault_kinds.go.
var kinds = map[scenarios.FaultKind]kind{
	scenarios.PodDelete:     podDelete{},
	scenarios.ContainerKill: containerKill{inContainer{rig.Kill}},
	scenarios.ProcessPause:  processPause{leased{inContainer{rig.Pause}}},
	scenarios.Scale:         scale{},
	scenarios.Network:       onLink{},
	scenarios.Rollout:       rollout{},
	scenarios.Partition:     partition{},
	scenarios.HTTP:          onCalls{noun: "HTTP call", hint: "; under TLS, only a witness's calls can be read"},
	scenarios.Callbacks:     onCalls{noun: "call with a callback"},
	scenarios.DNS:           onCalls{noun: "lookup", hint: "; a client that keeps its connections makes none"},
	scenarios.CPU:           cpu{leased{inContainer{rig.Throttle}}},
	scenarios.Memory:        memory{leased{inContainer{rig.Ballast}}},
	scenarios.ConfigSkew:    configSkew{},
	scenarios.Custom:        custom{},
}

// Env is an experiment's way into its namespace.
type Env struct {
	Namespace *kube.Namespace
	Rig       *rig.Client
	// Run performs a custom fault's probes. A finding means that the application rejected one.
	Run func(context.Context, []scenarios.Probe) error
	// Candidate and Objects say what a link means, and which images a rollout ends on. Only Prepare needs them.
	Candidate manifest.Instrumentation
	Objects   manifest.Objects
	// Lease may shorten rig.Lease.
	Lease time.Duration
	// undoneIsEnough ends a restoration without waiting for the application's pods.
	undoneIsEnough bool
}

// A plan of version 1 was for a rig that ran inside its namespace.
const planVersion = 2

// A Plan names the exact resource that a fault changes, and its original state. It holds the scenario's
// probes and variables, so it belongs in the journal and not in evidence.
type Plan struct {
	Version   int             `json:"version"`
	ID        string          `json:"id"`
	Spec      scenarios.Fault `json:"spec"`
	Namespace kube.Ref        `json:"namespace"`

	// Rig is the instance that holds the fault, or carries a custom fault's probes.
	Rig   string         `json:"rig,omitempty"`
	Links []network.Link `json:"links,omitempty"`
	// Images has the one that each container of the target must run after a rollout.
	Images map[string]manifest.Image `json:"images,omitempty"`
	// WorkloadUID and Replicas describe the target as it was.
	WorkloadUID string `json:"workload_uid,omitempty"`
	Replicas    int    `json:"replicas,omitempty"`
	Victim      Victim `json:"victim,omitzero"`
	// Pods are the UIDs of the target's pods, none of which can be a replacement.
	Pods []string `json:"pods,omitempty"`
	// MayBeReplaced says that another of the scenario's faults takes pods of the same target away.
	MayBeReplaced bool `json:"may_be_replaced,omitempty"`
}

// tag is a short hash of the fault's ID, for use in Kubernetes names.
func (p Plan) tag() string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(p.ID))) }

// Prepare chooses the target, and changes nothing. The ID must be unique in the namespace.
func Prepare(ctx context.Context, env Env, spec scenarios.Fault, id string, choice Choice) (Plan, error) {
	p := Plan{Version: planVersion, ID: id, Spec: spec, Namespace: env.Namespace.Ref(), Rig: env.Rig.Instance()}
	k, err := p.verify(ctx, env)
	if err == nil {
		err = k.plan(ctx, env, &p, choice)
	}
	if err != nil {
		return Plan{}, classify(err, verdict.TargetNotFound)
	}
	return p, nil
}

// Revalidate checks that the plan's target is still the same, and changes nothing.
func Revalidate(ctx context.Context, env Env, p Plan) error {
	k, err := p.verify(ctx, env)
	if err == nil {
		err = k.revalidate(ctx, env, p)
	}
	return classify(err, verdict.TargetChanged)
}

// Inject returns once the fault is in force. After a restoration it does nothing, and says so.
func Inject(ctx context.Context, env Env, p Plan) error {
	_, err := retry(ctx, env, p, verdict.FaultNotActivated, func(k kind) (evidence.Proof, error) {
		return evidence.Proof{}, k.inject(ctx, env, p)
	})
	return err
}

// Confirm waits for the proof of activation. If the context ends first, the finding is fault_not_activated.
func Confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	return retry(ctx, env, p, verdict.FaultNotActivated, func(k kind) (evidence.Proof, error) { return k.confirm(ctx, env, p) })
}

// Renew extends the lease of a fault that has one. The finding is fault_lapsed if a lasting fault has ended early.
func Renew(ctx context.Context, env Env, p Plan) error {
	if k, ok := kinds[p.Spec.Kind].(lasting); ok {
		return classify(k.renew(ctx, env, p), verdict.FaultLapsed)
	}
	return nil
}

// Restore undoes what Inject did, fences out any later Inject, and waits for the proof until the context
// ends. With not_converged and fault_lapsed the fault is gone, and there is a proof of that too.
func Restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	held, inRig := kinds[p.Spec.Kind].(heldByRig)
	return retry(ctx, env, p, verdict.RollbackFailed, func(k kind) (evidence.Proof, error) {
		if inRig && p.Version == 1 {
			return evidence.Proof{Summary: "the fault was held inside its namespace under a lease, which nothing renews"}, nil
		}
		proof, err := k.restore(ctx, env, p)
		if inRig && errors.Is(err, rig.ErrRestarted) {
			proof = evidence.Proof{Summary: "the rig that held the fault has gone, and " + held.afterRig()}
		}
		return proof, err
	})
}

// Undo is Restore without the wait for the application to come back.
func Undo(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	env.undoneIsEnough = true
	return Restore(ctx, env, p)
}

// verify returns the plan's kind, if the environment is the one that the plan was made in.
func (p Plan) verify(ctx context.Context, env Env) (kind, error) {
	k, known := kinds[p.Spec.Kind]
	switch {
	case p.Version > planVersion:
		return nil, verdict.Found(verdict.HarnessError, "the fault's plan has version %d and this program reads %d; use a newer shakedown", p.Version, planVersion)
	case !known || p.ID == "":
		return nil, verdict.Found(verdict.HarnessError, "the fault's plan needs an ID and a known kind, not %q", p.Spec.Kind)
	case p.Namespace != env.Namespace.Ref():
		return nil, changed("the fault was planned in another namespace")
	}
	return k, env.Namespace.Verify(ctx)
}

// checkRig keeps one instance's word that it knows of no fault from passing as proof that another's is gone.
func (p Plan) checkRig(env Env) error {
	if env.Rig.Instance() != p.Rig {
		return changed("the fault was planned on another instance of the rig")
	}
	return nil
}
