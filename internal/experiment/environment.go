// Package experiment takes one scenario through an environment, and writes down what happens.
// Every call may be repeated, also by another process after a crash.
package experiment

import (
	"context"
	"encoding/json"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Plan is a fault's exact resource and original state. Only the environment that made it can read it.
type Plan = json.RawMessage

// An Environment is where one experiment happens: a namespace, or a fixture. Its methods return a
// verdict.Finding for what they know, and a plain error where another try may help. None acts twice.
type Environment interface {
	// Deploy has no findings when the application is ready.
	Deploy(ctx context.Context) (verdict.Findings, error)
	Preflight(ctx context.Context) (evidence.Identity, error)
	Secrets() redact.Secrets

	// Begin forgets earlier operations and zeroes the harness's counters. The pass is evidence.Unharmed,
	// or evidence.Begun, which also arms the gate.
	Begin(ctx context.Context, pass evidence.Event) error
	// Start returns once the operation with this alias is under way.
	Start(ctx context.Context, alias string) error
	// Do takes a step's action.
	Do(ctx context.Context, step int) error
	// Observe returns raw values, and leaves out the fields that it could not get. They may come with a finding.
	Observe(ctx context.Context, look Look) (field.Set, error)

	// AwaitGate returns once the gate has been reached.
	AwaitGate(ctx context.Context) error
	// Plan picks the victim: the pod that is named, if named is not nil.
	Plan(ctx context.Context, named func(pod string) bool) (Plan, error)
	Revalidate(ctx context.Context, pinned evidence.Identity, plan Plan) error
	// Inject applies the fault and then opens the gate. A gate with an until is left for Confirm to open.
	Inject(ctx context.Context, plan Plan) (gateHeld bool, err error)
	// Confirm and Restore wait for their proof until the context ends.
	Confirm(ctx context.Context, plan Plan) (evidence.Proof, error)
	Renew(ctx context.Context, plan Plan) error
	// Restore may return a finding beside a proof: the fault is gone, but not as planned.
	Restore(ctx context.Context, plan Plan) (evidence.Proof, error)

	// Outages lists the times since origin in which the cluster did not answer.
	Outages(ctx context.Context, origin time.Time) []evidence.Outage
	// Warnings counts the platform's warnings by reason.
	Warnings(ctx context.Context) (map[string]int, error)
	// Diagnose gives the application's own last words, for a log that stays on this machine.
	Diagnose(ctx context.Context) (string, error)
	// Teardown asks for the environment's removal, and does not wait for it.
	Teardown(ctx context.Context) error
	// Close lets go of connections, and leaves the environment as it is.
	Close()
}

// A Look says which observation is wanted.
type Look struct {
	// After is the newest mark.
	After evidence.Mark
	// Thorough also reads the counters that are too expensive to read at every observation.
	Thorough bool
	// Partial takes what the other probes say, about once in every Interval, while a slow one is awaited.
	Partial  func(field.Set) error
	Interval time.Duration
}
