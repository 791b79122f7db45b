package runner

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

type admitted = store.Checkout

const admittedFile = "checkout.json"

// Checkout fetches the commit and decides whether it may run. None of its commands has run by then.
func (r *Run) Checkout(ctx context.Context) (api.Candidate, error) {
	check, err := r.once(ctx, evidence.Checkout, func() (api.StageResult, error) {
		findings, err := r.admit(ctx)
		return api.StageResult{Findings: findings}, err
	})
	candidate := api.Candidate{StageResult: check, Parallel: cmp.Or(r.Request.Parallel, experimentsAtOnce()), Room: namespacesAtOnce()}
	if err != nil {
		return candidate, err
	}
	a, _, err := disk.Load[admitted](r.Path(admittedFile))
	candidate.Tree, candidate.Subject = a.Commit.Tree, redact.Shorten(a.Commit.Subject, 200)
	if a.SharesHosts {
		candidate.Room = candidate.Parallel
	}
	for _, rules := range a.Rules {
		candidate.Scenarios = append(candidate.Scenarios, api.OutlineOf(rules))
	}
	return candidate, err
}

func (r *Run) admit(ctx context.Context) (verdict.Findings, error) {
	if err := r.Request.Check(); err != nil {
		return nil, verdict.Found(verdict.ContractInvalid, "%v", err)
	}
	settings, err := r.machine.Home.Settings()
	if err != nil {
		return nil, err
	}
	if r.Request.Draft && r.machine.Shared && !settings.AllowDrafts && !r.Request.Rehearse {
		return nil, verdict.Found(verdict.DraftNotAllowed, "this shared worker runs only reviewed contracts")
	}
	commit, err := git.Checkout(ctx, r.Request.Repository, r.Request.Commit, r.source())
	if err != nil && r.machine.Shared && filepath.IsAbs(r.Request.Repository) {
		r.Log(string(evidence.Checkout)).Print(err.Error())
		return nil, verdict.Found(verdict.SourceUnreadable, "the repository is a path on the requester's machine, and this shared worker cannot read the commit there")
	} else if err != nil {
		return nil, err
	}
	if commit.ID != r.Request.Commit || !filepath.IsLocal(cmp.Or(r.Request.Dir, ".")) {
		return nil, verdict.Found(verdict.ContractInvalid, "a request must name a commit by its full ID, and a directory inside it")
	}
	// A rehearsal builds and deploys nothing, so it misses nothing.
	if !r.Request.Rehearse {
		if err := git.RefuseSubmodules(ctx, r.source()); err != nil {
			return nil, err
		}
	}
	loaded, err := r.project(ctx)
	if problems, invalid := errors.AsType[scenarios.Problems](err); invalid {
		r.Log(string(evidence.Checkout)).Print(problems.Error())
		return nil, verdict.Found(verdict.ContractInvalid, "%d problems, the first in %s", len(problems), problems[0].File)
	} else if err != nil {
		return nil, err
	}
	a := admitted{Commit: commit, Contract: evidence.Contract{Digest: loaded.Contract.Digest(), PublishedOnly: loaded.Project.Deploy.PublishedOnly}}
	a.SharesHosts = len(loaded.Project.Egress) > 0
	for _, s := range loaded.Scenarios {
		a.Contract.Scenarios = append(a.Contract.Scenarios, s.Name)
		if len(r.Request.Scenarios) == 0 || slices.Contains(r.Request.Scenarios, s.Name) {
			a.Rules = append(a.Rules, r.rulesFor(loaded.Project, s))
		}
	}
	findings, err := r.review(loaded, settings, &a.Contract)
	if err != nil {
		return nil, err
	}
	if loaded.Project.Name != r.Request.Project {
		findings = append(findings, verdict.Found(verdict.ContractInvalid, "the commit holds project %s, not the one requested", loaded.Project.Name))
	}
	if !r.Request.Rehearse {
		findings = slices.Concat(findings, r.routed(ctx, loaded.Project), permitted(loaded.Project, settings))
	}
	if err := disk.Save(r.Path(admittedFile), a); err != nil || len(findings) > 0 {
		return findings, err
	}
	// Counted from the start, so that killing a run does not hide it.
	return nil, r.RecordAttempt(verdict.Inconclusive, []verdict.Code{})
}
