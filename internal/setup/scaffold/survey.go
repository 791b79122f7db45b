package scaffold

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// An application is what the repository shows. The project file's template reads it.
type application struct {
	Name        string
	ScenarioDir string
	Test        string
	// Protected are the files that Test reads to find out what to run.
	Protected []string
	Namespace string
	Fold      []string
	Exclude   []exclusion
	Removals  []removal
	Images    []image
	// Secrets are those that pods use and no manifest makes, with their keys.
	Secrets map[string][]string
	Workers []scenarios.Workload
	Links   []link
	// URL is empty when no Service seems to speak HTTP.
	URL string

	deployment
	// others are the places of the other ways to deploy, and failures say why some more did not render.
	others   []string
	failures []error
}

func survey(ctx context.Context, files *worktree.Tree, asked Request) (*application, error) {
	r, err := openRepository(files)
	if err != nil {
		return nil, err
	}
	ranked, failures, err := r.choose(ctx, asked)
	if err != nil {
		return nil, err
	}
	a := &application{Name: r.name, ScenarioDir: "scenarios", deployment: ranked[0], failures: failures}
	for _, other := range ranked[1:] {
		a.others = append(a.others, other.place())
	}
	if taken, _ := os.ReadDir(filepath.Join(files.Root, a.ScenarioDir)); len(taken) > 0 {
		a.ScenarioDir = "shakedown-scenarios"
	}
	a.adapt(r)
	a.Images = slices.DeleteFunc(a.images, func(i image) bool { return !a.runs(i) })
	a.findTest(files, r.names)
	a.findLinks()
	a.findWorkers()
	a.findURL()
	return a, nil
}

// runs is false for the image of a workload that was left out.
func (a *application) runs(i image) bool {
	return slices.ContainsFunc(a.objects.Images(), func(reference string) bool {
		repository, _ := manifest.Repository(reference)
		return manifest.ShortName(repository) == i.Name
	})
}

// Sources are written as the project file has them.
func (a *application) Sources() (sources []string) {
	for _, source := range a.way {
		sources = append(sources, describeSource(source))
	}
	return sources
}

// Builds reports whether any image is made from the repository.
func (a *application) Builds() bool {
	return slices.ContainsFunc(a.Images, func(i image) bool { return i.Recipe != "" })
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
