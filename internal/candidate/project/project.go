// Package project reads everything that a run needs from a checkout, and checks its parts against each
// other. It runs none of the project's commands.
package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/lint"
	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// Loaded is a valid project, with every default applied. Nothing changes it, so it is safe for concurrent use.
type Loaded struct {
	Root    string
	Project scenarios.Project
	// Scenarios are in the order of their patterns, and then of their files' names.
	Scenarios []scenarios.Scenario
	Objects   []manifest.Object
	// Contract is as much of Whole as the lock's version covers. A new review covers all of it.
	Contract, Whole contract.Contract
	// Lock is the lock file, unchecked, or nil when there is none.
	Lock []byte

	files    *worktree.Tree
	excluded []manifest.Object
}

// Lint lists what would keep the objects from being accepted or becoming ready, at a level of Pod Security. It is
// no part of Load, since only a cluster can be sure, and a run finds the same things there.
func (l *Loaded) Lint(podSecurity string) error {
	var problems strictyaml.Problems
	for _, refusal := range (lint.Application{Project: l.Project, Objects: l.Objects, Excluded: l.excluded, PodSecurity: podSecurity}).Check() {
		problems = append(problems, render.Locate(l.files, refusal))
	}
	return problems.Err()
}

// Load reads the project in the directory root. For invalid input the error is scenarios.Problems, or a Refused that
// wraps them. Any other error is a failure of the machine.
func Load(ctx context.Context, root string) (*Loaded, error) {
	files, err := worktree.Open(ctx, root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, strictyaml.Fail(root, 0, "there is no such directory; name the one that holds %s", scenarios.ProjectFile)
	} else if err != nil {
		return nil, err
	}
	l := &loader{Loaded: Loaded{Root: files.Root, files: files}, covered: map[string]bool{contract.LockFile: true}}
	if err := l.load(ctx); err != nil {
		return nil, err
	}
	// The project file's problems come first, since they may be the cause of the others.
	own := slices.DeleteFunc(slices.Clone(l.problems), func(p strictyaml.Problem) bool { return p.File != scenarios.ProjectFile })
	err = slices.Concat(own, l.problems).Err()
	switch {
	case err == nil:
		return &l.Loaded, nil
	case len(l.refusals) > 0:
		return nil, Refused{Refusals: l.refusals, problems: err}
	}
	return nil, err
}

// Admit reads a scenario that is not one of the project's files, and checks it as if it were. It cannot name a file.
func (l *Loaded) Admit(name string, text []byte) (scenarios.Scenario, error) {
	scenario, err := scenarios.ParseScenario(name, text, l.Project)
	if err != nil {
		return scenario, err
	}
	checker := &loader{Loaded: *l}
	file := &source{name: name, text: text, problems: &checker.problems}
	checker.inventory = takeInventory(file, l.Objects)
	checker.checkScenario(file, &scenario)
	return scenario, checker.problems.Err()
}

// Refused is the error for invalid input that includes objects which may not be deployed. A refusal is safe to put in
// evidence, while the text of a problem is not.
type Refused struct {
	Refusals []manifest.Refusal
	problems error
}

func (r Refused) Error() string { return r.problems.Error() }

func (r Refused) Unwrap() error { return r.problems }

// Variant returns a copy of the objects with each variant's patches, and then its env, applied in turn.
func (l *Loaded) Variant(variants ...scenarios.Variant) ([]manifest.Object, error) {
	objects := l.Objects
	var failures []error
	for _, variant := range variants {
		objects = applyVariant(objects, variant, func(at strictyaml.Path, err error) {
			failures = append(failures, fmt.Errorf("%s: %w", at, err))
		})
	}
	if failures != nil {
		return nil, errors.Join(failures...)
	}
	objects = render.Copy(objects)
	render.DropNamespace(objects, l.Project.Deploy.Namespace)
	return objects, nil
}

// applyVariant applies each patch and env setting, and reports those that fail. The result shares unchanged objects.
func applyVariant(objects []manifest.Object, variant scenarios.Variant, fail func(strictyaml.Path, error)) []manifest.Object {
	keep := func(at strictyaml.Path, changed []manifest.Object, err error) {
		if err != nil {
			fail(at, err)
		} else {
			objects = changed
		}
	}
	for i, patch := range variant.Patches {
		if patch.Patch != "" {
			changed, err := render.Patch(objects, patch)
			keep(strictyaml.At("patches").Item(i), changed, err)
		}
	}
	byName := func(a, b scenarios.Workload) int { return strings.Compare(a.String(), b.String()) }
	for _, workload := range slices.SortedFunc(maps.Keys(variant.Env), byName) {
		changed, err := render.SetEnv(objects, workload, variant.Env[workload])
		keep(strictyaml.At("env", workload.String()), changed, err)
	}
	return objects
}

// BuiltFor lists the names of the project's images that a workload runs and that are made from the repository.
func (l *Loaded) BuiltFor(w scenarios.Workload, objects manifest.Objects) (names []string) {
	for name, image := range l.Project.Images {
		ours, _ := manifest.Repository(name)
		for _, written := range objects.ImagesOf(w) {
			if used, _ := manifest.Repository(written); used == ours && image.Ref == "" {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
