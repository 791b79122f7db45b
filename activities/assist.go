package activities

import (
	"context"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/run/peer"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Assist takes a part in another worker's search, or fails so that Temporal offers the invitation again. It is undone by Teardown.
func (a *Admission) Assist(ctx context.Context, invitation api.Invitation) (api.Assignment, error) {
	// A worker that has had any other part in the run has nothing to add.
	if held, err := a.machine.Lookup(invitation.Run); err == nil && (held.Invitation == nil || held.Invitation.Number != invitation.Number) {
		return api.Assignment{}, errBusy
	}
	return a.admit(ctx, store.Claim{Run: invitation.Run, Request: invitation.Request, Invitation: &invitation})
}

// AdmitAssistant opens the run's images and trials to the worker with a key. It is undone by Teardown.
func (a *Activities) AdmitAssistant(ctx context.Context, run, key string) error {
	return doInRun(ctx, a, run, func(r *runner.Run, _ context.Context) error { return r.Files.AdmitAssistant(key) })
}

// FetchCandidate gets the lead's images.
func (a *Activities) FetchCandidate(ctx context.Context, run string) error {
	return doInRun(ctx, a, run, func(r *runner.Run, ctx context.Context) error {
		return peer.Assistant{Run: r.Files}.FetchCandidate(ctx)
	})
}

// HandIn gives the lead a trial's record.
func (a *Activities) HandIn(ctx context.Context, in api.ExperimentID) error {
	return doInRun(ctx, a, in.Run, func(r *runner.Run, ctx context.Context) error { return peer.Assistant{Run: r.Files}.HandIn(ctx, in) })
}
