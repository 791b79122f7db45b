package runner

import (
	"context"
	"maps"
	"runtime"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// built is the immutable candidate.
type built struct {
	// Images is keyed as manifest.Instrumentation wants it.
	Images map[string]image.Built `json:"images"`
	Rig    image.Built            `json:"rig"`
}

const builtFile = "images.json"

// Build makes or resolves every image that a pod of this run could ask for.
func (r *Run) Build(ctx context.Context) (api.StageResult, error) {
	return r.once(ctx, evidence.Build, func() (api.StageResult, error) { return api.StageResult{}, r.build(ctx) })
}

func (r *Run) build(ctx context.Context) error {
	loaded, err := r.project(ctx)
	if err != nil {
		return err
	}
	wanted, err := wantedImages(loaded)
	if err != nil {
		return err
	}
	box, err := r.sandbox(ctx)
	if err != nil {
		return err
	}
	checkout, err := r.scratch(ctx, evidence.Build)
	if err != nil {
		return err
	}
	log := &store.LogStream{File: store.LogFile{Path: r.Log(string(evidence.Build)).Path, Secrets: r.machine.Secrets()}}
	defer log.Flush()
	b := built{Images: map[string]image.Built{}}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		request := wanted[key]
		request.Checkout, request.Dir, request.Sandbox, request.Log = checkout, r.Request.Dir, box, log
		if b.Images[key], err = image.Build(ctx, request); err != nil {
			return err
		}
	}
	if b.Rig, err = image.Rig(ctx, runtime.GOARCH); err != nil {
		return err
	}
	return disk.Save(r.Path(builtFile), b)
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

func variants(s scenarios.Scenario, control bool) []scenarios.Variant {
	if control && s.Control != nil {
		return []scenarios.Variant{s.Variant, s.Control.Variant}
	}
	return []scenarios.Variant{s.Variant}
}
