package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// An application is what the manifests show. The project file's template reads it.
type application struct {
	Name        string
	ScenarioDir string
	Test        string
	// Protected are the files that Test reads to find out what to run.
	Protected []string
	Sources   []string
	Namespace string
	Exclude   []string
	Images    []image
	// Secrets are those that pods use and no manifest makes, with their keys.
	Secrets map[string][]string
	Workers []scenarios.Workload
	Links   []link
	// URL is empty when no Service seems to speak HTTP.
	URL string

	objects      manifest.Objects
	otherSources []string
}

// An image is built by Recipe, which is empty when the repository shows none.
type image struct{ Name, Recipe string }

func survey(ctx context.Context, files *worktree.Tree, sources []scenarios.Source) (*application, error) {
	names, err := ownFiles(files)
	if err != nil {
		return nil, err
	}
	a := &application{Name: label(filepath.Base(files.Root), ""), ScenarioDir: "scenarios"}
	var chosen deployment
	if len(sources) > 0 {
		chosen, err = renderAll(ctx, files, a.Name, sources)
	} else {
		chosen, a.otherSources, err = choose(ctx, files, a.Name, findSources(files, names))
	}
	if err != nil {
		return nil, err
	}
	if taken, _ := os.ReadDir(filepath.Join(files.Root, a.ScenarioDir)); len(taken) > 0 {
		a.ScenarioDir = "shakedown-scenarios"
	}
	a.Sources = chosen.sources
	for _, o := range chosen.objects {
		if o.Resource().Resource == "" {
			a.Exclude = append(a.Exclude, o.String())
			continue
		}
		a.objects = append(a.objects, o)
		a.Namespace = cmp.Or(a.Namespace, o.GetNamespace())
	}
	a.findImages(names)
	a.findTest(files, names)
	a.findSecrets()
	a.findLinks()
	a.findWorkers()
	a.guessLinks()
	a.findURL()
	return a, nil
}

// toolchains are known by their first file. A dependency file is not protected where it does not choose the tests.
var toolchains = []struct {
	file, test string
	reads      []string
}{
	{"go.mod", "go test ./...", []string{"**/*_test.go", "**/testdata/**"}},
	{"Cargo.toml", "cargo test", []string{"Cargo.toml", "tests/**"}},
	{"package.json", "npm test", []string{"package.json", "**/*.test.*", "**/*.spec.*", "test/**", "**/__tests__/**"}},
	{"pyproject.toml", "pytest", []string{"pyproject.toml", "**/test_*.py", "**/*_test.py", "**/conftest.py"}},
}

func (a *application) findTest(files *worktree.Tree, names []string) {
	for _, known := range toolchains {
		if !slices.Contains(names, known.file) {
			continue
		}
		a.Test = known.test
		a.Protected = slices.DeleteFunc(slices.Clone(known.reads), func(pattern string) bool {
			matches, _ := files.Glob(pattern) // these patterns are valid
			return !slices.ContainsFunc(matches, func(name string) bool { return slices.Contains(names, name) })
		})
		return
	}
}

// findImages pairs images with build recipes only by name. A looser guess could replace a dependency with the application.
func (a *application) findImages(names []string) {
	for _, reference := range a.objects.Images() {
		repository, err := manifest.Repository(reference)
		found := image{Name: strings.TrimPrefix(strings.TrimPrefix(repository, "docker.io/"), "library/")}
		if err != nil || slices.ContainsFunc(a.Images, func(known image) bool { return known.Name == found.Name }) {
			continue
		}
		short := path.Base(repository)
		for _, name := range names {
			dir, base := path.Dir(name), path.Base(name)
			matches := path.Base(dir) == short || a.Name+"-"+path.Base(dir) == short || dir == "." && a.Name == short
			switch {
			case base == "main.go" && matches && slices.Contains(names, "go.mod"):
				found.Recipe = fmt.Sprintf("{go: %s}", quote(strings.TrimSuffix("./"+dir, "/.")))
			case found.Recipe != "":
			case base == "Dockerfile" && matches && dir != ".":
				found.Recipe = fmt.Sprintf("{dockerfile: %s, context: %s}", quote(name), quote(dir))
			case base == "Dockerfile" && matches, base == "Dockerfile."+short, base == short+".Dockerfile":
				found.Recipe = fmt.Sprintf("{dockerfile: %s}", quote(name))
			}
		}
		a.Images = append(a.Images, found)
	}
}

func (a *application) findSecrets() {
	a.Secrets = map[string][]string{}
	for _, w := range a.objects.Workloads() {
		for _, container := range slices.Concat(w.Template.Spec.InitContainers, w.Template.Spec.Containers) {
			for _, variable := range container.Env {
				if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil {
					continue
				}
				ref := variable.ValueFrom.SecretKeyRef
				made := slices.ContainsFunc(a.objects, func(o manifest.Object) bool { return o.String() == "secret/"+ref.Name })
				if !made && (ref.Optional == nil || !*ref.Optional) && !slices.Contains(a.Secrets[ref.Name], ref.Key) {
					a.Secrets[ref.Name] = append(a.Secrets[ref.Name], ref.Key)
				}
			}
		}
	}
}

func (a *application) describe() []string {
	var workloads, services, links []string
	for _, w := range a.objects.Workloads() {
		workloads = append(workloads, w.String())
	}
	for _, s := range a.objects.Services() {
		services = append(services, s.Name)
	}
	for _, l := range a.Links {
		links = append(links, l.Name)
	}
	var lines []string
	for _, found := range []struct {
		what  string
		names []string
	}{
		{"Deploying from", a.Sources}, {"Also possible", a.otherSources}, {"Workloads", workloads}, {"Services", services},
		{"Likely links", links}, {"Left out, since an experiment's namespace cannot hold them", a.Exclude},
	} {
		if len(found.names) > 0 {
			lines = append(lines, found.what+": "+strings.Join(found.names, ", "))
		}
	}
	return lines
}
