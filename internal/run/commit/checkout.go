// Package commit does what a run does once for its commit: it checks the commit out and admits it, runs its
// CI, and builds its images. It also resolves a scenario into everything that an experiment needs.
package commit

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// A Host is the machine that works on a commit.
type Host struct {
	// Shared is true for a worker that takes other people's requests.
	Shared   bool
	Clusters *provision.Clusters
	// Sandbox configures the isolation of a project's commands.
	Sandbox func(settings home.Settings, project string) sandbox.Config
}

// A Commit is the candidate of one run.
type Commit struct {
	run  *store.Run
	host Host

	loading sync.Mutex
	loaded  *project.Loaded

	remembering sync.Mutex
	remembered  bool

	isolating sync.Mutex
	box       *sandbox.Sandbox
}

// Of returns a run's commit, which need not have been checked out yet.
func Of(run *store.Run, host Host) *Commit { return &Commit{run: run, host: host} }

// source is the pristine checkout. The contract is read from it, and no command of the candidate ever sees it.
func (c *Commit) source() string { return c.run.Path("work", "source") }

// Load reads the project from the checkout, and caches it.
func (c *Commit) Load(ctx context.Context) (*project.Loaded, error) {
	c.loading.Lock()
	defer c.loading.Unlock()
	if c.loaded != nil {
		return c.loaded, nil
	}
	loaded, err := project.Load(ctx, filepath.Join(c.source(), c.run.Request.Dir))
	if err != nil {
		return nil, err
	} else if loaded.Contract.Digest() != c.run.Request.Contract {
		return nil, verdict.Found(verdict.ContractChanged, "this worker reads another contract from the commit than the one that was requested")
	}
	c.loaded = loaded
	return loaded, nil
}

// Checkout fetches the commit and decides whether it may run. It runs none of the commit's commands.
func (c *Commit) Checkout(ctx context.Context) (api.Candidate, error) {
	result, err := c.run.Stage(ctx, evidence.Checkout, func() (api.StageResult, error) {
		findings, err := c.admit(ctx)
		return api.StageResult{Findings: findings}, err
	})
	if err != nil {
		return api.Candidate{}, err
	}
	checkout, _, err := c.run.Checkout().Load()
	candidate := api.Candidate{
		StageResult: result, Tree: checkout.Commit.Tree, Subject: redact.Shorten(checkout.Commit.Subject, 200),
		Parallel: cmp.Or(c.run.Request.Parallel, provision.ExperimentsAtOnce()), MaxNamespaces: provision.NamespacesAtOnce(), Limits: checkout.Limits,
		Searches: checkout.Search != nil,
	}
	if checkout.SharesHosts {
		candidate.MaxNamespaces = candidate.Parallel
	}
	for _, rules := range checkout.Rules {
		outline := api.OutlineOf(rules)
		outline.Repeats = max(0, checkout.Streaks[rules.Name].Times-1)
		candidate.Scenarios = append(candidate.Scenarios, outline)
	}
	return candidate, err
}

// Identify completes a request with the project and the contract that its commit holds.
func Identify(ctx context.Context, request api.Request) (api.Request, error) {
	dir, err := os.MkdirTemp("", "shakedown-push-")
	if err != nil {
		return request, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if _, err := git.Checkout(ctx, request.Repository, request.Commit, dir); err != nil {
		return request, err
	}
	if err := git.RequireSubmodules(ctx, dir); err != nil {
		return request, err
	}
	loaded, err := project.Load(ctx, filepath.Join(dir, request.Dir))
	if _, invalid := errors.AsType[scenarios.Problems](err); invalid {
		return request, verdict.Found(verdict.ContractInvalid, "the commit's contract is missing or invalid; run shakedown validate")
	} else if err != nil {
		return request, err
	}
	request.Project, request.Contract = loaded.Project.Name, loaded.Contract.Digest()
	return request, nil
}
