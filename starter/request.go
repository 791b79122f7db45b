package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/experiment/fixture"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Resolve completes a request whose Repository and Commit are as the user typed them. It reads and
// validates the contract, so that bad input starts nothing.
func Resolve(ctx context.Context, h home.Home, request api.Request) (api.Request, error) {
	request, _, err := read(ctx, h, request)
	return request, err
}

func read(ctx context.Context, h home.Home, request api.Request) (api.Request, *project.Loaded, error) {
	if err := request.Check(); err != nil {
		return request, nil, err
	}
	location, err := git.Locate(ctx, request.Repository)
	workingTree := request.Draft && request.Commit == "" && location.IsLocal()
	if err != nil && (!workingTree || !errors.Is(err, git.ErrNoRepository)) {
		return request, nil, err
	}
	if workingTree {
		drafts := store.Drafts(h)
		if request.Commit, err = git.Snapshot(ctx, location.URL, drafts); err != nil {
			return request, nil, fmt.Errorf("copy the working tree: %w", err)
		}
		request.History, request.Head, location.URL = location.URL, "HEAD", drafts
	}
	dir, err := os.MkdirTemp("", "shakedown-request-")
	if err != nil {
		return request, nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	commit, err := git.Checkout(ctx, location.URL, cmp.Or(request.Commit, "HEAD"), dir)
	if err != nil {
		return request, nil, fmt.Errorf("read %s: %w", request.Repository, err)
	}
	request.Repository, request.Dir, request.Commit = location.URL, cmp.Or(location.Dir, request.Dir), commit.ID
	loaded, err := project.Load(ctx, filepath.Join(dir, request.Dir))
	if err != nil {
		// A file that seems to be missing may be in a submodule.
		return request, nil, errors.Join(git.RequireSubmodules(ctx, dir), err)
	}
	request.Project, request.Contract = loaded.Project.Name, loaded.Contract.Digest()

	if _, err := api.SearchOf(request, loaded.Project); err != nil {
		return request, nil, err
	}
	var names []string
	for _, s := range loaded.Scenarios {
		names = append(names, s.Name)
	}
	request.Scenarios = slices.Compact(slices.Sorted(slices.Values(request.Scenarios)))
	for _, name := range request.Scenarios {
		// A finding's scenario is on the worker, which checks its name.
		if !slices.Contains(names, name) && len(request.Findings) == 0 {
			return request, nil, fmt.Errorf("there is no scenario %q; the contract has %s", name, strings.Join(names, ", "))
		}
	}
	if len(request.Scenarios) == len(names) && len(request.Findings) == 0 {
		request.Scenarios = nil
	}
	if request.Rehearse {
		return request, loaded, checkFixtures(loaded, request.Scenarios)
	}
	return request, loaded, nil
}

func checkFixtures(loaded *project.Loaded, chosen []string) error {
	var problems []error
	for _, s := range loaded.Scenarios {
		if len(chosen) == 0 || slices.Contains(chosen, s.Name) {
			_, err := fixture.Load(loaded.Root, judge.RulesFor(loaded.Project, s))
			problems = append(problems, err)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("%w\nto record a fixture: shakedown run --draft --out out && shakedown rehearse --record out", err)
	}
	return nil
}
