package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// A deployment is one way to deploy the application.
type deployment struct {
	sources []string
	objects manifest.Objects
}

// describeSource formats a source as the project file writes it.
func describeSource(source scenarios.Source) string {
	switch {
	case source.Helm != nil:
		return fmt.Sprintf("{helm: {chart: %s}}", quote(source.Helm.Chart))
	case source.Kustomize != "":
		return fmt.Sprintf("{kustomize: %s}", quote(source.Kustomize))
	}
	return fmt.Sprintf("{manifests: %s}", quote(source.Manifests))
}

func renderAll(ctx context.Context, files *worktree.Tree, release string, sources []scenarios.Source) (deployment, error) {
	var c deployment
	for _, source := range sources {
		namespace := ""
		if source.Helm != nil {
			source.Helm.Release, namespace = release, "default"
		}
		objects, err := render.Source(ctx, files, source, namespace)
		if err != nil {
			return c, fmt.Errorf("%s: %w", describeSource(source), err)
		}
		c.sources = append(c.sources, describeSource(source))
		c.objects = append(c.objects, objects...)
	}
	if len(c.objects.Workloads()) == 0 {
		return c, fmt.Errorf("%s holds no Deployment, StatefulSet or DaemonSet", c.sources[0])
	}
	return c, nil
}

// choose returns the first of the deployments that have the most workloads.
func choose(ctx context.Context, files *worktree.Tree, release string, options [][]scenarios.Source) (best deployment, others []string, err error) {
	var usable []deployment
	var failures []error
	for _, sources := range options {
		if c, err := renderAll(ctx, files, release, sources); err != nil {
			failures = append(failures, err)
		} else {
			usable = append(usable, c)
		}
	}
	if len(usable) == 0 {
		none := errors.New("found nothing to deploy; name the application's manifests with --manifests, --kustomize or --helm")
		return best, nil, errors.Join(append([]error{none}, failures...)...)
	}
	slices.SortStableFunc(usable, func(a, b deployment) int { return cmp.Compare(len(b.objects.Workloads()), len(a.objects.Workloads())) })
	for _, c := range usable[1:] {
		others = append(others, c.sources[0])
	}
	return usable[0], others, nil
}

var (
	foreign    = regexp.MustCompile(`(^|/)(\.[^/]+|vendor|node_modules|third_party|testdata)/`)
	forTesting = regexp.MustCompile(`(^|/)(ci|dev|development|local|test|testing)$`)
)

// ownFiles lists the files that may say something about the application.
func ownFiles(files *worktree.Tree) ([]string, error) {
	entries, err := files.Files(".")
	var names []string
	for _, entry := range entries {
		if !foreign.MatchString(entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names, err
}

// findSources lists the ways to deploy: kustomizations (those meant for testing first), charts, then plain manifests.
func findSources(files *worktree.Tree, names []string) [][]scenarios.Source {
	var overlays, charts []string
	for _, name := range names {
		switch dir := path.Dir(name); {
		case path.Base(name) == "Chart.yaml" && !strings.Contains(dir, "/charts/"), path.Base(name) == "Chart.yaml" && len(charts) == 0:
			charts = append(charts, dir)
		case render.IsKustomization(name) && forTesting.MatchString(dir):
			overlays = slices.Insert(overlays, 0, dir)
		case render.IsKustomization(name):
			overlays = append(overlays, dir)
		}
	}
	var options [][]scenarios.Source
	for _, dir := range overlays {
		options = append(options, []scenarios.Source{{Kustomize: dir}})
	}
	for _, dir := range charts {
		options = append(options, []scenarios.Source{{Helm: &scenarios.Helm{Chart: dir}}})
	}
	claimed := slices.Concat(overlays, charts)
	return append(options, plainSources(files, slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(claimed, func(dir string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") })
	}))...)
}

// plainSources groups manifests by top directory. It names the files one by one where other documents lie among them.
func plainSources(files *worktree.Tree, names []string) [][]scenarios.Source {
	groups := map[string][]string{}
	for _, name := range names {
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
			continue
		}
		raw, err := files.Read(name, render.MaxSize)
		if objects, problems := render.Parse(name, raw); err == nil && problems == nil && len(objects) > 0 {
			top, _, _ := strings.Cut(path.Dir(name), "/")
			groups[top] = append(groups[top], name)
		}
	}
	var options [][]scenarios.Source
	for _, top := range slices.Sorted(maps.Keys(groups)) {
		members, dir := groups[top], path.Dir(groups[top][0])
		for dir != "." && slices.ContainsFunc(members, func(name string) bool { return !strings.HasPrefix(name, dir+"/") }) {
			dir = path.Dir(dir)
		}
		if all, _ := files.Documents(dir); dir != "." && len(all) == len(members) {
			members = []string{dir}
		}
		var sources []scenarios.Source
		for _, name := range members {
			sources = append(sources, scenarios.Source{Manifests: name})
		}
		options = append(options, sources)
	}
	return options
}
