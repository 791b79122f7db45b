package commit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/experiments"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/scenarios"
)

// Scenario looks up one of the scenarios that the run is for.
func (c *Commit) Scenario(ctx context.Context, name string) (scenarios.Scenario, error) {
	loaded, err := c.Load(ctx)
	if err != nil {
		return scenarios.Scenario{}, err
	}
	chosen, err := c.chosen(loaded)
	i := slices.IndexFunc(chosen, func(s scenarios.Scenario) bool { return s.Name == name })
	if i < 0 {
		return scenarios.Scenario{}, cmp.Or(err, fmt.Errorf("the run has no scenario %q", name))
	}
	return chosen[i], nil
}

// Resolve gathers what it takes to run a scenario, or its control. The scenario need not be in the contract.
func (c *Commit) Resolve(ctx context.Context, s scenarios.Scenario, control bool) (experiments.Spec, error) {
	loaded, err := c.Load(ctx)
	if err != nil {
		return experiments.Spec{}, err
	}
	spec := experiments.Spec{Scenario: s, Control: control, Rules: c.rules(loaded.Project, s)}
	for alias, name := range judge.Operations(s) {
		for _, plain := range loaded.Project.Operations[name].Plain {
			spec.Plain = append(spec.Plain, field.Join(alias, plain))
		}
	}
	if c.run.Request.Rehearse {
		spec.Fixtures = filepath.Join(c.source(), c.run.Request.Dir)
		return spec, nil
	}
	spec.Deployment, err = c.Deployment(ctx, s, control)
	return spec, err
}

func (c *Commit) rules(p scenarios.Project, s scenarios.Scenario) evidence.Rules {
	if quiet := c.run.Request.QuietPeriod; quiet != nil {
		s.Converge.Quiet = new(scenarios.Duration(*quiet))
	}
	return judge.RulesFor(p, s)
}

func variants(s scenarios.Scenario, control bool) []scenarios.Variant {
	if control && s.Control != nil {
		return []scenarios.Variant{s.Variant, s.Control.Variant}
	}
	return []scenarios.Variant{s.Variant}
}

// DeploysUnchanged reports whether a scenario begins on the candidate's own objects and images.
func DeploysUnchanged(s scenarios.Scenario) bool {
	return len(s.Env)+len(s.Patches)+len(upgrades(s)) == 0
}

// Deployment renders the candidate's objects as a scenario or its control needs them. The zero scenario changes nothing.
func (c *Commit) Deployment(ctx context.Context, s scenarios.Scenario, control bool) (d provision.Deployment, err error) {
	loaded, err := c.Load(ctx)
	if err != nil {
		return d, err
	}
	built, err := Built(c.run).Require()
	if err != nil {
		return d, err
	}
	// Only deploying needs the operator's secrets, and it reports a missing one. A rollback must go on without them.
	settings, _ := c.run.Store.Home.Settings()
	d.OperatorSecrets, _ = operatorSecrets(loaded.Project, settings)
	d.Plan, d.CheckContract = instrumentation(loaded, built, s), c.checkUnchanged
	if control {
		for repository, weak := range built.Weakened[s.Name] {
			d.Plan.Images[repository] = weak.Image
		}
	}
	d.Objects, err = loaded.Variant(variants(s, control)...)
	return d, err
}

func instrumentation(loaded *project.Loaded, built Images, s scenarios.Scenario) manifest.Instrumentation {
	in := manifest.Instrumentation{Project: loaded.Project, Images: map[string]cluster.Image{}, Earlier: built.firstImages(s)}
	for key, image := range built.Images {
		in.Images[key] = image.Image
	}
	for _, injection := range s.Injections() {
		if injection.Fault.Kind == scenarios.HTTP {
			in.Relayed = append(in.Relayed, injection.Fault.LinksIn(loaded.Project)...)
		}
	}
	return in
}

func (c *Commit) checkUnchanged(ctx context.Context) error {
	dirty, err := git.Dirty(ctx, c.source())
	if dirty {
		return verdict.Found(verdict.TargetChanged, "the checkout that holds the contract changed after preflight")
	}
	return err
}
