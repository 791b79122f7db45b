package starter

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/agent/disclosure"
	"github.com/shakedown/shakedown/internal/agent/mcptools"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Bound starts and follows the runs of one repository, and knows of no others. It connects when first needed.
type Bound struct {
	machine  *store.Store
	progress io.Writer
	equip    Equip
	base     api.Request
	location git.Location

	mu      sync.Mutex
	starter *Starter
	started map[string]Handle
}

// Equip fetches the programs that this machine needs to make a provider's clusters.
type Equip func(ctx context.Context, provider string) error

// Bind takes the repository, the provider and the parallelism from base.
func Bind(ctx context.Context, machine *store.Store, progress io.Writer, equip Equip, base api.Request) (*Bound, error) {
	location, err := git.Locate(ctx, base.Repository)
	return &Bound{machine: machine, progress: progress, equip: equip, base: base, location: location, started: map[string]Handle{}}, err
}

// Close leaves runs in progress to their worker.
func (b *Bound) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.starter != nil {
		b.starter.Close()
	}
}

func (b *Bound) connect(ctx context.Context) (_ *Starter, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.starter != nil {
		return b.starter, b.starter.ensureStack(ctx)
	}
	s, err := Connect(ctx, b.machine, b.progress)
	if err == nil {
		b.starter = s
	}
	return s, err
}

// Read resolves a request. Of what was asked, it uses only the revision, the scenarios, the search and the draft flag.
func (b *Bound) Read(ctx context.Context, asked api.Request) (api.Request, *project.Loaded, error) {
	request := b.base
	request.Commit, request.Scenarios, request.Explore, request.Draft = asked.Commit, asked.Scenarios, asked.Explore, asked.Draft
	return read(ctx, b.machine.Home, request)
}

// Start begins a run, or attaches to the same one in progress, and returns its ID.
func (b *Bound) Start(ctx context.Context, asked api.Request) (string, api.Request, error) {
	request, _, err := b.Read(ctx, asked)
	if err != nil {
		return "", request, err
	}
	s, err := b.connect(ctx)
	if err == nil && s.IsLocal() {
		err = b.equip(ctx, request.Provider)
	}
	if err != nil {
		return "", request, err
	}
	handle, err := s.Start(ctx, request)
	if err != nil {
		return "", request, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	run := request.RunID(handle.Execution)
	b.started[run] = handle
	return run, request, nil
}

// find knows the runs that were started here, and those of the same project directory that this machine holds.
func (b *Bound) find(ctx context.Context, run string) (*Starter, Listing, error) {
	b.mu.Lock()
	handle, ours := b.started[run]
	b.mu.Unlock()
	if !ours {
		held, err := b.machine.Lookup(run)
		if err != nil || b.location != (git.Location{URL: held.Request.Repository, Dir: held.Request.Dir}) {
			return nil, Listing{}, fmt.Errorf("this repository has no run %q; start_run gives a run's ID", run)
		}
	}
	s, err := b.connect(ctx)
	if err != nil {
		return nil, Listing{}, err
	} else if ours {
		listing, err := s.describe(ctx, handle)
		return s, listing, err
	}
	listing, err := s.Find(ctx, run)
	return s, listing, err
}

// Follow waits for a run to end, for at most wait.
func (b *Bound) Follow(ctx context.Context, run string, wait time.Duration) (state mcptools.RunState, err error) {
	s, listing, err := b.find(ctx, run)
	if err != nil {
		return state, err
	}
	// A run that has ended answers at once, however busy the machine is.
	waiting := ctx
	if listing.State == Running {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	result, err := s.Result(waiting, listing)
	if listing.Execution != "" {
		// With no worker to answer there are no events, which does not affect the result.
		state.Status, _ = s.Status(ctx, listing.Handle, 0)
	}
	if err != nil {
		if waiting.Err() != nil {
			err = ctx.Err()
		}
		return state, err
	}
	state.Result = &result
	if !result.Signed {
		return state, nil
	}
	signed, err := s.Evidence(ctx, result)
	if err != nil {
		return state, err
	}
	verified, err := signed.Open()
	if err != nil {
		return state, fmt.Errorf("the evidence of run %s does not verify: %w", run, err)
	}
	state.Evidence = &verified
	if held, err := b.machine.Lookup(run); err == nil && verified.Outcome.Verdict != verdict.Passed {
		state.Extras = disclosure.Of(ctx, held, verified)
	}
	return state, nil
}
