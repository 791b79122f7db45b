package commit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// Images are the immutable candidate.
type Images struct {
	// Images is keyed by repository for the project's own images, and by reference for the others.
	Images map[string]image.Built `json:"images"`
	// Earlier is keyed by the revision as a scenario writes it.
	Earlier map[string]Earlier `json:"earlier,omitempty"`
	// Weakened holds the images that a control's source changes, by scenario and then by repository.
	Weakened map[string]map[string]image.Built `json:"weakened,omitempty"`
}

// All lists the images that a cluster needs.
func (built Images) All() (all []manifest.Image) {
	built.each(func(b image.Built, _ string) { all = append(all, b.Image) })
	return all
}

// Evidence is what a run records of them.
func (built Images) Evidence() (all []evidence.Image) {
	built.each(func(b image.Built, commit string) {
		recorded := b.Evidence()
		if commit != "" {
			recorded.Origin, recorded.Commit = evidence.Earlier, commit
		}
		all = append(all, recorded)
	})
	return all
}

// each visits the candidate's images, which have no commit, then the earlier ones, and then the controls'.
func (built Images) each(visit func(b image.Built, commit string)) {
	sets := []Earlier{{Images: built.Images}}
	for _, revision := range slices.Sorted(maps.Keys(built.Earlier)) {
		sets = append(sets, built.Earlier[revision])
	}
	for _, scenario := range slices.Sorted(maps.Keys(built.Weakened)) {
		sets = append(sets, Earlier{Images: built.Weakened[scenario]})
	}
	for _, set := range sets {
		for _, key := range slices.Sorted(maps.Keys(set.Images)) {
			visit(set.Images[key], set.Commit)
		}
	}
}

// Built is saved by the build stage.
func Built(run *store.Run) store.File[Images] { return store.File[Images](run.Path("images.json")) }

// Build makes or resolves every image that a pod of this run could ask for.
func (c *Commit) Build(ctx context.Context) (api.StageResult, error) {
	return c.run.Stage(ctx, evidence.Build, func() (result api.StageResult, err error) {
		if err = c.build(ctx); err == nil {
			result.Build, err = c.run.Build().Require()
		}
		return result, err
	})
}

func (c *Commit) build(ctx context.Context) error {
	loaded, err := c.Load(ctx)
	if err != nil {
		return err
	}
	wanted, err := wantedImages(loaded)
	if err != nil {
		return err
	}
	box, err := c.sandbox(ctx)
	if err != nil {
		return err
	}
	settings, settingsErr := c.run.Store.Home.Settings()
	arch, err := c.host.Clusters.Arch(ctx, c.run.Request.Provider)
	if err := cmp.Or(settingsErr, err); err != nil {
		return err
	}
	checkout, err := c.scratch(ctx, evidence.Build, buildsByCommand(loaded.Project))
	if err != nil {
		return err
	}
	defer discard(checkout)
	log := &store.LogStream{File: c.run.Log(string(evidence.Build))}
	defer log.Flush()
	built, base := Images{Images: map[string]image.Built{}}, image.Request{
		Dir: c.run.Request.Dir, Sandbox: box, Log: log, Arch: arch, Sources: settings.Images, Holder: c.run.Store.UnfinishedMark(c.run.Run),
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		request := base
		request.Checkout, request.Repository, request.Image = checkout, wanted[key].Repository, wanted[key].Image
		if built.Images[key], err = image.Build(ctx, request); err != nil {
			return err
		}
	}
	if built.Earlier, err = c.buildEarlier(ctx, loaded, base); err != nil {
		return err
	}
	if err := c.run.Build().Save(built.digest(loaded.Objects)); err != nil {
		return err
	}
	if built.Weakened, err = c.buildWeakened(ctx, loaded, built, base); err != nil {
		return err
	}
	return Built(c.run).Save(built)
}

func buildsByCommand(p scenarios.Project) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Images)), func(i scenarios.Image) bool { return i.Command != "" })
}

// digest is the same for two commits that deploy the very same thing.
func (built Images) digest(objects []manifest.Object) string {
	sum := sha256.New()
	built.each(func(b image.Built, _ string) { fmt.Fprintln(sum, b.Repository, b.ID) })
	for _, o := range objects {
		_ = json.NewEncoder(sum).Encode(o.Object) // it was decoded from JSON
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// wantedImages adds to the project's own images those that only its manifests name.
func wantedImages(loaded *project.Loaded) (map[string]image.Request, error) {
	wanted := map[string]image.Request{}
	for name, source := range loaded.Project.Images {
		repository, err := manifest.Repository(name)
		if err != nil {
			return nil, err
		}
		wanted[repository] = image.Request{Repository: name, Image: source}
	}
	references := manifest.Objects(loaded.Objects).Images()
	for _, s := range loaded.Scenarios {
		if len(s.Patches) == 0 && (s.Control == nil || len(s.Control.Patches) == 0) {
			continue
		}
		for _, control := range []bool{false, true} {
			objects, err := loaded.Variant(variants(s, control)...)
			if err != nil {
				return nil, err
			}
			references = append(references, manifest.Objects(objects).Images()...)
		}
	}
	own := maps.Clone(wanted)
	for _, reference := range references {
		repository, err := manifest.Repository(reference)
		if err != nil {
			return nil, err
		}
		if _, ours := own[repository]; !ours {
			wanted[reference] = image.Request{Repository: repository, Image: scenarios.Image{Ref: reference}}
		}
	}
	return wanted, nil
}
