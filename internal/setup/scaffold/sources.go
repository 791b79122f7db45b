package scaffold

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/compose"
	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// A repository is what init looks through.
type repository struct {
	*worktree.Tree
	// name is the project's, and names lists the files that may say something about it.
	name  string
	names []string
}

var foreign = regexp.MustCompile(`(^|/)(\.[^/]+|vendor|node_modules|third_party|testdata)/`)

func openRepository(files *worktree.Tree) (*repository, error) {
	r := &repository{Tree: files, name: label(filepath.Base(files.Root), "")}
	entries, err := files.Files(".")
	for _, entry := range entries {
		if !foreign.MatchString(entry.Name) {
			r.names = append(r.names, entry.Name)
		}
	}
	return r, err
}

func (r *repository) has(name string) bool { return slices.Contains(r.names, path.Clean(name)) }

// text is empty for a file that cannot be read.
func (r *repository) text(name string) []byte {
	raw, _ := r.Read(name, render.MaxSize)
	text, _ := strictyaml.SafeText(name, raw)
	return text
}

func isBelow(name, dir string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") }

// A way is one way to deploy the application. It may take several sources.
type way []scenarios.Source

// place is the path by which a way is known.
func (w way) place() string {
	switch source := w[0]; {
	case source.Helm != nil:
		return source.Helm.Chart
	case source.Compose != nil:
		return source.Compose.Files[len(source.Compose.Files)-1]
	}
	return w[0].Kustomize + w[0].Manifests
}

// describeSource formats a source as the project file writes it.
func describeSource(source scenarios.Source) string {
	list := func(names []string) string {
		quoted := make([]string, len(names))
		for i, name := range names {
			quoted[i] = quote(name)
		}
		if len(quoted) == 1 {
			return quoted[0]
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	switch {
	case source.Helm != nil && len(source.Helm.Values) > 0:
		return fmt.Sprintf("{helm: {chart: %s, values: %s}}", quote(source.Helm.Chart), list(source.Helm.Values))
	case source.Helm != nil:
		return fmt.Sprintf("{helm: {chart: %s}}", quote(source.Helm.Chart))
	case source.Compose != nil && source.Compose.EnvFile != "":
		return fmt.Sprintf("{compose: {files: %s, env_file: %s}}", list(source.Compose.Files), quote(source.Compose.EnvFile))
	case source.Compose != nil:
		return fmt.Sprintf("{compose: %s}", list(source.Compose.Files))
	case source.Kustomize != "":
		return fmt.Sprintf("{kustomize: %s}", quote(source.Kustomize))
	}
	return fmt.Sprintf("{manifests: %s}", quote(source.Manifests))
}

var component = regexp.MustCompile(`(?m)^kind: *Component\b`)

// ways lists every kustomization, chart, set of plain manifests and Compose project.
func (r *repository) ways() (all []way) {
	var claimed, charts []string
	for _, name := range r.names {
		if path.Base(name) == "Chart.yaml" {
			charts = append(charts, path.Dir(name))
		}
	}
	for _, dir := range charts {
		if !slices.ContainsFunc(charts, func(parent string) bool { return isBelow(dir, path.Join(parent, "charts")) }) {
			all = append(all, way{{Helm: &scenarios.Helm{Chart: dir}}})
		}
	}
	for _, name := range r.names {
		switch {
		case render.IsKustomization(name):
			if claimed = append(claimed, path.Dir(name)); !component.Match(r.text(name)) {
				all = append(all, way{{Kustomize: path.Dir(name)}})
			}
		case compose.IsFile(name):
			all = append(all, way{r.composeSource(name)})
		}
	}
	return append(all, r.plainWays(append(claimed, charts...))...)
}

var mainComposeFiles = []string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"}

// composeSource takes an override together with the file that it overrides, and an example of .env for one that git ignores.
func (r *repository) composeSource(names ...string) scenarios.Source {
	dir, source := path.Dir(names[0]), &scenarios.Compose{Files: names}
	in := func(candidates ...string) string {
		if i := slices.IndexFunc(candidates, func(name string) bool { return r.has(path.Join(dir, name)) }); i >= 0 {
			return path.Join(dir, candidates[i])
		}
		return ""
	}
	if base := in(mainComposeFiles...); base != "" && strings.Contains(path.Base(names[0]), ".override.") {
		source.Files = append([]string{base}, names...)
	}
	if in(".env") == "" {
		source.EnvFile = in(".env.example", ".env.sample", ".env.template", ".env.dist", "example.env")
	}
	return scenarios.Source{Compose: source}
}

// valuesFor lists the files that may hold what a chart needs to render, first those meant for trying it out.
func (r *repository) valuesFor(chart string) []string {
	names := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool {
		isValues := path.Dir(name) == chart && strings.Contains(path.Base(name), "values") && path.Base(name) != "values.yaml"
		return !isValues && path.Dir(name) != path.Join(chart, "ci") || !strings.HasSuffix(name, ".yaml") && !strings.HasSuffix(name, ".yml")
	})
	slices.SortStableFunc(names, func(a, b string) int { return first(!production.MatchString(a), !production.MatchString(b)) })
	return names
}

// first orders what holds before what does not.
func first(a, b bool) int {
	return cmp.Compare(map[bool]int{false: 1}[a], map[bool]int{false: 1}[b])
}
