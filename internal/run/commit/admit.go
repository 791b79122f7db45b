package commit

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// admit returns the reasons to refuse the commit. A reason that ends the checks early is returned as the error.
func (c *Commit) admit(ctx context.Context) (verdict.Findings, error) {
	request := c.run.Request
	if err := request.Check(); err != nil {
		return nil, verdict.Found(verdict.ContractInvalid, "%v", err)
	}
	settings, err := c.run.Store.Home.Settings()
	if err != nil {
		return nil, err
	}
	if request.Draft && c.host.Shared && !settings.AllowDrafts && !request.Rehearse {
		return nil, verdict.Found(verdict.DraftNotAllowed, "this shared worker runs only reviewed contracts")
	}
	fetched, err := c.fetch(ctx)
	if err != nil {
		return nil, err
	}
	loaded, err := c.Load(ctx)
	if problems, invalid := errors.AsType[scenarios.Problems](err); invalid {
		c.run.Log(string(evidence.Checkout)).Print(problems.Error())
		return nil, verdict.Found(verdict.ContractInvalid, "%d problems, the first in %s", len(problems), problems[0].File)
	} else if err != nil {
		return nil, err
	}
	chosen, err := c.chosen(loaded)
	if err != nil {
		return nil, err
	}
	options, err := api.SearchOf(request, loaded.Project)
	if err != nil {
		return nil, err
	}
	checkout := store.Checkout{
		Commit: fetched, SharesHosts: len(loaded.Project.Egress) > 0, Limits: api.LimitsOf(loaded.Project, chosen), Search: options,
		Contract: evidence.Contract{Digest: loaded.Contract.Digest(), PublishedOnly: loaded.Project.Deploy.PublishedOnly},
	}
	for _, s := range loaded.Scenarios {
		checkout.Contract.Scenarios = append(checkout.Contract.Scenarios, s.Name)
	}
	for _, s := range chosen {
		checkout.Rules = append(checkout.Rules, c.rules(loaded.Project, s))
	}
	findings, err := c.checkReview(ctx, loaded, settings, &checkout.Contract)
	if err != nil {
		return nil, err
	}
	if loaded.Project.Name != request.Project {
		findings = append(findings, verdict.Found(verdict.ContractInvalid, "the commit holds project %s, not the one requested", loaded.Project.Name))
	}
	if !request.Rehearse {
		findings = append(findings, c.checkPermissions(ctx, loaded.Project, settings)...)
	}
	if checkout.Streaks, err = c.streaks(ctx, chosen); err != nil {
		return nil, err
	}
	if checkout.Loop, err = c.loop(ctx, loaded); err != nil {
		return nil, err
	}
	if err := c.run.Checkout().Save(checkout); err != nil || len(findings) > 0 {
		return findings, err
	}
	if !request.Rehearse {
		if err := c.fetchEarlier(ctx, chosen); err != nil {
			return nil, err
		}
	}
	// The attempt counts from the start, so that killing a run does not hide it.
	return nil, c.run.RecordAttempt(verdict.Inconclusive, []verdict.Code{})
}

func (c *Commit) fetch(ctx context.Context) (git.Commit, error) {
	request := c.run.Request
	fetched, err := git.Checkout(ctx, request.Repository, request.Commit, c.source())
	switch {
	case err != nil && c.host.Shared && filepath.IsAbs(request.Repository):
		c.run.Log(string(evidence.Checkout)).Print(err.Error())
		return fetched, verdict.Found(verdict.SourceUnreadable, "the repository is a path on the requester's machine, and this shared worker cannot read the commit there")
	case err != nil:
		return fetched, err
	case fetched.ID != request.Commit || !filepath.IsLocal(cmp.Or(request.Dir, ".")):
		return fetched, verdict.Found(verdict.ContractInvalid, "a request must name a commit by its full ID, and a directory inside it")
	case request.Rehearse:
		return fetched, nil // a rehearsal builds and deploys nothing, so it needs no submodule
	}
	return fetched, git.RequireSubmodules(ctx, c.source())
}

// checkPermissions refuses egress and secrets that the cluster or the operator does not provide.
func (c *Commit) checkPermissions(ctx context.Context, p scenarios.Project, settings home.Settings) (findings verdict.Findings) {
	if len(p.Egress) > 0 {
		if provider, _, _ := c.host.Clusters.Choose(ctx, c.run.Request.Provider); provider == provision.Native {
			findings = append(findings, verdict.Found(verdict.EgressRefused, "a native cluster has no route out"))
		}
	}
	for i, host := range p.Egress {
		if !slices.Contains(settings.Egress, host) {
			findings = append(findings, verdict.Found(verdict.EgressRefused, "the operator's settings do not allow egress host %d", i+1))
		}
	}
	if _, missing := operatorSecrets(p, settings); len(missing) > 0 {
		findings = append(findings, verdict.Found(verdict.SecretMissing, "the operator's secret %s is not set, or cannot be read", missing[0]))
	}
	return findings
}

// operatorSecrets reads the operator's secrets that the project names, and lists those that it cannot.
func operatorSecrets(p scenarios.Project, settings home.Settings) (values map[string]string, missing []string) {
	values = map[string]string{}
	for _, keys := range p.Secrets {
		for _, source := range keys {
			if source.Operator == "" {
				continue
			}
			if value, err := settings.Secrets[source.Operator].Read(); err == nil {
				values[source.Operator] = value
			} else {
				missing = append(missing, source.Operator)
			}
		}
	}
	slices.Sort(missing)
	return values, missing
}
