package commit

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// Earlier holds the images of a commit that a rollout upgrades from, by repository.
type Earlier struct {
	Commit string                 `json:"commit"`
	Images map[string]image.Built `json:"images"`
}

// upgrades lists a scenario's rollouts that are from an earlier commit.
func upgrades(s scenarios.Scenario) []scenarios.Injection {
	return slices.DeleteFunc(s.Injections(), func(in scenarios.Injection) bool { return in.Fault.Revision() == "" })
}

var head = regexp.MustCompile(`^HEAD($|[~^])`)

// earlierSource is the pristine checkout of a revision.
func (c *Commit) earlierSource(revision string) string {
	return c.run.Path("work", "earlier", fmt.Sprintf("%x", revision))
}

// fetchEarlier checks out every commit that a rollout is from, so that a missing one is refused before anything runs.
func (c *Commit) fetchEarlier(ctx context.Context, chosen []scenarios.Scenario) error {
	request := c.run.Request
	for _, s := range chosen {
		for _, in := range upgrades(s) {
			revision := in.Fault.Revision()
			meant := head.ReplaceAllString(revision, cmp.Or(request.Head, request.Commit)+"${1}")
			fetched, err := git.Checkout(ctx, cmp.Or(request.History, request.Repository), meant, c.earlierSource(revision))
			if err != nil && ctx.Err() == nil {
				c.run.Log(string(evidence.Checkout)).Print(err.Error())
				return verdict.Found(verdict.RevisionUnusable, "scenario %s upgrades from %s, and the repository has no such commit", s.Name, revision)
			} else if err != nil {
				return err
			} else if fetched.ID == request.Commit {
				return verdict.Found(verdict.RevisionUnusable, "scenario %s upgrades from %s, which is this very commit", s.Name, revision)
			}
		}
	}
	return nil
}

// buildEarlier makes the images that the rollouts begin on. The recipes are the reviewed contract's, and only the files
// that they read are the earlier commit's.
func (c *Commit) buildEarlier(ctx context.Context, loaded *project.Loaded, base image.Request) (map[string]Earlier, error) {
	all := map[string]Earlier{}
	base.Checkout = c.run.Path("work", "build-earlier")
	defer discard(base.Checkout)
	chosen, err := c.chosen(loaded)
	if err != nil {
		return nil, err
	}
	for _, s := range chosen {
		for _, in := range upgrades(s) {
			revision := in.Fault.Revision()
			objects, variantErr := loaded.Variant(s.Variant)
			fetched, err := git.Checkout(ctx, c.earlierSource(revision), "HEAD", base.Checkout)
			if err := cmp.Or(variantErr, err); err != nil {
				return nil, err
			}
			if all[revision].Images == nil {
				all[revision] = Earlier{Commit: fetched.ID, Images: map[string]image.Built{}}
			}
			if err := all[revision].build(ctx, loaded, loaded.BuiltFor(in.Fault.Target, objects), base); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (e Earlier) build(ctx context.Context, loaded *project.Loaded, names []string, request image.Request) error {
	for _, name := range names {
		repository, err := manifest.Repository(name)
		if _, built := e.Images[repository]; err == nil && !built {
			request.Repository, request.Image = name, loaded.Project.Images[name]
			e.Images[repository], err = image.Build(ctx, request)
		}
		// That an earlier commit does not build says nothing about this one.
		if finding, _ := verdict.AsFinding(err); finding.Code == verdict.BuildFailed {
			return verdict.Found(verdict.RevisionUnusable, "image %s does not build at commit %.7s: %s", name, e.Commit, finding.Detail)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// firstImages gives the target of each upgrade its earlier images.
func (built Images) firstImages(s scenarios.Scenario) map[string]map[string]manifest.Image {
	first := map[string]map[string]manifest.Image{}
	for _, in := range slices.Backward(upgrades(s)) {
		images := map[string]manifest.Image{}
		for repository, earlier := range built.Earlier[in.Fault.Revision()].Images {
			images[repository] = earlier.Image
		}
		first[in.Fault.Target.String()] = images
	}
	return first
}
