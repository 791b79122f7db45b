package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/candidate/charts"
	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// assembleChart copies a chart out of the repository, and adds the dependencies that are not committed with it.
func assembleChart(ctx context.Context, files *worktree.Tree, dir, to string, depth int) error {
	const maxDepth = 6
	if depth > maxDepth {
		return fmt.Errorf("%q lies in a loop of file:// dependencies; remove the loop", dir)
	}
	if err := copyOut(files, dir, to, 0); err != nil {
		return err
	}
	// A chart of apiVersion v1 has files of their own for these.
	wanted := slices.Concat(dependenciesIn(to, "Chart.yaml"), dependenciesIn(to, "requirements.yaml"))
	locked := slices.Concat(dependenciesIn(to, "Chart.lock"), dependenciesIn(to, "requirements.lock"))
	for _, dependency := range wanted {
		err := addDependency(ctx, files, dir, to, pinned(dependency, locked), depth)
		if _, located := errors.AsType[strictyaml.Problems](err); located || errors.Is(err, ErrUnavailable) {
			return err
		} else if err != nil {
			return strictyaml.Fail(path.Join(dir, "Chart.yaml"), 0, "the dependency %s: %v", dependency.Name, err)
		}
	}
	return nil
}

// dependenciesIn leaves a malformed file for Helm to report.
func dependenciesIn(dir, name string) []helmchart.Dependency {
	var file struct{ Dependencies []helmchart.Dependency }
	text, _ := os.ReadFile(filepath.Join(dir, name))
	_ = yaml.Unmarshal(text, &file)
	return file.Dependencies
}

// pinned gives a dependency the version that the lock file has for it.
func pinned(dependency helmchart.Dependency, locked []helmchart.Dependency) helmchart.Dependency {
	for _, lock := range locked {
		if lock.Name == dependency.Name && chartutil.IsCompatibleRange(dependency.Version, lock.Version) {
			dependency.Version = lock.Version
			break
		}
	}
	return dependency
}

func addDependency(ctx context.Context, files *worktree.Tree, dir, to string, d helmchart.Dependency, depth int) error {
	if d.Name != path.Base(d.Name) || !filepath.IsLocal(d.Name) {
		return errors.New("its name is a path; write the chart's own name")
	}
	place := filepath.Join(to, "charts", d.Name)
	local, isLocal := strings.CutPrefix(d.Repository, "file://")
	_, inexact := semver.StrictNewVersion(strings.TrimPrefix(d.Version, "v"))
	switch {
	case isCommitted(filepath.Dir(place), d):
		return nil
	case d.Repository == "":
		return errors.New("it has no repository, and is not in charts/; give it one, or commit it")
	case isLocal && path.IsAbs(local):
		return errors.New("its path is absolute; write it relative to the chart")
	case isLocal:
		return assembleChart(ctx, files, path.Join(dir, local), place, depth+1)
	case inexact != nil:
		return fmt.Errorf("no lock file fixes its version %q, so the commit would not decide what is deployed; run `helm dependency update`, and commit Chart.lock", d.Version)
	}
	packed, err := charts.Fetch(ctx, d.Repository, d.Name, d.Version)
	if errors.Is(err, charts.ErrWrong) {
		return err
	} else if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(place), 0o700), os.WriteFile(place+"-"+d.Version+".tgz", packed, 0o600))
	}
	if err != nil {
		return fmt.Errorf("%w: fetch the chart %s %s: %w", ErrUnavailable, d.Name, d.Version, err)
	}
	return nil
}

// isCommitted looks for a dependency in a chart's charts directory, unpacked or packed.
func isCommitted(dir string, d helmchart.Dependency) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		var found helmchart.Metadata
		if text, err := os.ReadFile(filepath.Join(dir, entry.Name(), "Chart.yaml")); err == nil {
			return yaml.Unmarshal(text, &found) == nil && found.Name == d.Name
		}
		version, named := strings.CutPrefix(strings.TrimSuffix(entry.Name(), ".tgz"), d.Name+"-")
		return named && chartutil.IsCompatibleRange(cmp.Or(d.Version, "*"), version) || entry.Name() == d.Name+".tgz"
	})
}
