package commit

import (
	"context"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// buildWeakened makes the images of each control that has a source.
func (c *Commit) buildWeakened(ctx context.Context, loaded *project.Loaded, candidate Images, base image.Request) (map[string]map[string]image.Built, error) {
	all := map[string]map[string]image.Built{}
	base.Checkout = c.run.Path("work", "build-control")
	defer discard(base.Checkout)
	chosen, err := c.chosen(loaded)
	for _, s := range chosen {
		if err == nil && s.Control != nil && s.Control.Diff != "" {
			all[s.Name], err = c.weaken(ctx, loaded, s, candidate, base)
		}
	}
	return all, err
}

func (c *Commit) weaken(ctx context.Context, loaded *project.Loaded, s scenarios.Scenario, candidate Images, request image.Request) (map[string]image.Built, error) {
	if _, err := git.Checkout(ctx, c.source(), c.run.Request.Commit, request.Checkout); err != nil {
		return nil, err
	}
	if err := git.Apply(ctx, filepath.Join(request.Checkout, request.Dir), s.Control.Diff); err != nil {
		return nil, err
	}
	changed := map[string]image.Built{}
	for name, recipe := range loaded.Project.Images {
		if recipe.Ref != "" {
			continue
		}
		request.Repository, request.Image = name, recipe
		built, err := image.Build(ctx, request)
		// The candidate's own image has been built, so this is no verdict on it.
		if finding, _ := verdict.AsFinding(err); finding.Code == verdict.BuildFailed {
			return nil, verdict.Found(verdict.ControlDidNotFail, "with the source of %s's control, image %s does not build: %s", s.Name, name, finding.Detail)
		} else if err != nil {
			return nil, err
		}
		if repository, _ := manifest.Repository(name); built.ID != candidate.Images[repository].ID {
			built.Origin = evidence.Weakened
			changed[repository] = built
		}
	}
	return changed, nil
}
