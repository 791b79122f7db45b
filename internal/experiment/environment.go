// Package experiment takes one scenario through an environment, and writes down what happens.
// Every call may be repeated, also by another process after a crash.
package experiment

import (
	"context"
	"encoding/json"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Plan is a fault's exact resource and original state. Only the environment that made it can read it.
type Plan = json.RawMessage

// An Environment is where one experiment happens: a real namespace, or a fixture. Its methods return a
// verdict.Finding for a definite answer, and a plain error where a retry may help. All are idempotent.
type Environment interface {
	Namespace
	Operations
	Observer
	FaultDriver
}

// A Namespace is the deployment of the candidate that an experiment has to itself.
type Namespace interface {
	// Deploy has no findings when the application is ready.
	Deploy(ctx context.Context) (verdict.Findings, error)
	// Preflight pins the identities that must not change during the experiment.
	Preflight(ctx context.Context) (evidence.Identity, error)
	Secrets() redact.Secrets
	// Outages lists the times since origin in which the cluster did not answer.
	Outages(ctx context.Context, origin time.Time) []evidence.Outage
	// Incidents says what has befallen the pods since the steps began, as far as that can be read.
	Incidents(ctx context.Context, origin, begun time.Time) evidence.Incidents
	// Traffic describes the pass's exchanges. The system has been at rest for the last while.
	Traffic(ctx context.Context, rest time.Duration, marks []traffic.Mark, reading traffic.Reading) (*traffic.Digest, error)
	// Logs returns the application's output without the known secrets. It must stay on this machine.
	Logs(ctx context.Context) ([]podlog.Log, error)
	// Teardown asks for the namespace's removal, and does not wait for it.
	Teardown(ctx context.Context) error
	// Close drops the connections, and leaves the namespace as it is.
	Close()
}

// Operations give the application work.
type Operations interface {
	// Begin forgets earlier operations and zeroes the harness's counters. The pass is evidence.Unharmed,
	// or evidence.Begun, which also arms the gates.
	Begin(ctx context.Context, pass evidence.Event) error
	// Start returns once the operation with this alias is under way.
	Start(ctx context.Context, alias string) error
	// Do takes a step's action.
	Do(ctx context.Context, step int) error
}

// An Observer reads the fields that a contract is judged by.
type Observer interface {
	// Observe returns raw values, and leaves out the fields that it could not get. They may come with a finding.
	Observe(ctx context.Context, request SampleRequest) (field.Set, error)
}

// A FaultDriver carries out the steps of a fault. The journal decides which step may be taken.
type FaultDriver interface {
	// AwaitGate returns once the gate of the fault with this ID has been reached.
	AwaitGate(ctx context.Context, id string) error
	// Plan picks the exact target. If named is not nil, the victim is the pod that it accepts.
	Plan(ctx context.Context, id string, named func(pod string) bool) (Plan, error)
	// Revalidate checks that nothing which preflight or the plan pinned has changed. What earlier faults were meant to
	// change is pinned again, and returned.
	Revalidate(ctx context.Context, pinned evidence.Identity, plan Plan) (repinned []evidence.Workload, err error)
	// Inject applies the fault and then opens the gate. A gate with an until is left for Confirm to open.
	Inject(ctx context.Context, plan Plan) (gateHeld bool, err error)
	// Confirm waits for the proof that the fault took effect, until the context ends.
	Confirm(ctx context.Context, plan Plan) (evidence.Proof, error)
	// Renew extends the fault's lease.
	Renew(ctx context.Context, plan Plan) error
	// Restore undoes the fault, and waits for the proof until the context ends. It may return a finding
	// beside a proof: the fault is gone, but not as planned.
	Restore(ctx context.Context, plan Plan) (evidence.Proof, error)
	// Undo is Restore without the wait for the application's pods, which another fault may be keeping unready.
	Undo(ctx context.Context, plan Plan) (evidence.Proof, error)
}

// A SampleRequest says which observation is wanted.
type SampleRequest struct {
	// After is the newest mark.
	After evidence.Mark
	// Partial receives the other probes' fields, about once in every Interval, while a slow probe is awaited.
	Partial  func(field.Set) error
	Interval time.Duration
}
