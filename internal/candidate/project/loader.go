package project

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/candidate/lint"
	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// MaxScenarios is the most scenarios that a project may have.
const MaxScenarios = 1000

// A loader continues after a problem, so that all problems are reported at once.
type loader struct {
	Loaded
	problems  strictyaml.Problems
	refusals  []manifest.Refusal
	inventory inventory
	// rendered is false when a source failed. Checks against half the objects would only mislead.
	rendered bool
	// covered holds the files that the contract accounts for. One that was parsed need not be hashed as well.
	covered   map[string]bool
	protected []contract.File
}

// A source is a project or scenario file, in which problems are reported by line.
type source struct {
	name string
	text []byte
	// doc is parsed again only when there is something to report.
	doc      *strictyaml.Document
	problems *strictyaml.Problems
}

func (s *source) report(at strictyaml.Path, format string, args ...any) {
	if s.doc == nil {
		s.doc, _ = strictyaml.Parse(s.name, s.text)
	}
	if s.doc != nil {
		s.doc.Report(at, format, args...)
		found := s.doc.Problems()
		*s.problems = append(*s.problems, found[len(found)-1])
	}
}

func (s *source) fail(at strictyaml.Path, err error) { s.report(at, "%v", err) }

func (l *loader) open(name string) (*source, error) {
	text, err := l.files.Read(name, strictyaml.MaxSize)
	l.covered[path.Clean(name)] = true
	return &source{name: name, text: text, problems: &l.problems}, err
}

// collect records err if it is a list of problems, and reports whether it was.
func (l *loader) collect(err error) bool {
	problems, ok := errors.AsType[strictyaml.Problems](err)
	l.problems = append(l.problems, problems...)
	return ok
}

func (l *loader) load(ctx context.Context) error {
	file, err := l.open(scenarios.ProjectFile)
	if errors.Is(err, worktree.ErrMissing) {
		return strictyaml.Fail(file.name, 0, "there is none in %s, or git ignores it; name the directory that holds it, or run `shakedown init`", l.Root)
	} else if err != nil {
		return strictyaml.Fail(file.name, 0, "%v", err)
	}
	l.Project, err = scenarios.ParseProject(file.name, file.text)
	l.collect(err)
	if l.Project.Operations == nil && l.Project.Deploy.Sources == nil {
		return err
	}
	if err := l.render(ctx, file); err != nil {
		return err
	}
	l.checkPaths(file)
	l.readDescriptors(file, &l.Project)
	if l.rendered {
		l.checkProject(file)
	}
	l.loadScenarios(ctx, file)
	l.loadProtected(file)
	l.protectShadows(file)
	if l.Lock, err = l.files.Read(contract.LockFile, contract.MaxLockSize); err != nil && !errors.Is(err, worktree.ErrMissing) {
		l.problems = append(l.problems, strictyaml.Fail(contract.LockFile, 0, "%v", err)...)
	}
	if len(l.problems) == 0 {
		l.Whole = contract.New(l.Project, l.Scenarios, l.Objects, l.protected)
		l.Contract = l.Whole.Under(l.Lock)
	}
	return nil
}

func (l *loader) render(ctx context.Context, file *source) error {
	deploy := &l.Project.Deploy
	l.rendered = len(deploy.Sources) > 0
	for i, from := range deploy.Sources {
		if from == (scenarios.Source{}) || from.Helm != nil && from.Helm.Chart == "" || from.Compose != nil && len(from.Compose.Files) == 0 {
			l.rendered = false
			continue
		}
		objects, err := render.Source(ctx, l.files, from, deploy.Namespace)
		if errors.Is(err, render.ErrUnavailable) {
			return err
		}
		if err != nil && !l.collect(err) {
			file.fail(strictyaml.At("deploy", "sources").Item(i), err)
		}
		l.Objects = append(l.Objects, objects...)
		l.rendered = l.rendered && err == nil
	}
	l.readPatches(file, &l.Project)
	if !l.rendered {
		return nil
	}
	for i, written := range deploy.Exclude {
		if name, err := render.Find(l.Objects, written); err != nil {
			file.fail(strictyaml.At("deploy", "exclude").Item(i), err)
		} else {
			deploy.Exclude[i] = name
		}
	}
	l.Objects = manifest.Fold(l.Objects, *deploy)
	l.excluded = slices.DeleteFunc(slices.Clone(l.Objects), func(o manifest.Object) bool { return !slices.Contains(deploy.Exclude, o.String()) })
	l.Objects = slices.DeleteFunc(l.Objects, func(o manifest.Object) bool { return slices.Contains(deploy.Exclude, o.String()) })
	l.Objects = applyVariant(l.Objects, scenarios.Variant{Patches: deploy.Patches}, func(at strictyaml.Path, err error) {
		file.fail(strictyaml.At("deploy").To(at...), err)
	})
	render.DropNamespace(l.Objects, deploy.Namespace)
	l.checkWorkloads()
	l.adoptRecipes()
	return nil
}

// adoptRecipes adds the images that a Compose file builds, unless the project file says how. They join the contract.
func (l *loader) adoptRecipes() {
	for _, o := range l.Objects {
		template, err := o.Template()
		if o.Recipe == nil || err != nil || len(template.Spec.Containers) == 0 {
			continue
		}
		repository, err := manifest.Repository(template.Spec.Containers[0].Image)
		if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(l.Project.Images)), func(name string) bool {
			listed, _ := manifest.Repository(name)
			return listed == repository
		}) {
			continue
		}
		if l.Project.Images == nil {
			l.Project.Images = map[string]scenarios.Image{}
		}
		l.Project.Images[manifest.ShortName(repository)] = *o.Recipe
	}
}

// checkWorkloads reports objects that are misspelt, and workloads that do not decode. Otherwise each reference to one
// would be reported instead.
func (l *loader) checkWorkloads() {
	for _, o := range l.Objects {
		var flaws []manifest.Flaw
		replicas, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "replicas")
		_, isWhole := replicas.(int64)
		if flaw, misspelt := o.Misspelt(); misspelt {
			flaws = append(flaws, flaw)
		} else if _, err := o.Template(); o.MakesPods() && (err != nil || replicas != nil && !isWhole) {
			if flaws = lint.Shape(o); len(flaws) == 0 {
				flaws = []manifest.Flaw{{Reason: fmt.Sprintf("%v; mend it, so that Kubernetes would accept it", err)}}
			}
		}
		for _, flaw := range flaws {
			l.rendered, l.problems = false, append(l.problems, render.Locate(l.files, o.Refuse(flaw)))
		}
	}
}

// readPatches puts each patch file's text in its patch, so that nothing later needs the checkout.
func (l *loader) readPatches(file *source, root any) {
	strictyaml.Each(root, func(at strictyaml.Path, patch *scenarios.Patch) {
		if patch.Path == "" {
			return
		}
		opened, err := l.open(patch.Path)
		if err != nil {
			file.fail(at.To("path"), err)
			return
		}
		text, problems := strictyaml.Text(patch.Path, opened.text)
		l.problems = append(l.problems, problems...)
		patch.Patch = string(text) + "\n"
	})
}

func (l *loader) loadScenarios(ctx context.Context, project *source) {
	taken := map[string]string{}
	for _, name := range l.scenarioFiles(project) {
		file, err := l.open(name)
		if err != nil {
			l.problems = append(l.problems, strictyaml.Fail(name, 0, "%v", err)...)
			continue
		}
		scenario, err := scenarios.ParseScenario(name, file.text, l.Project)
		l.collect(err)
		if first, twice := taken[scenario.Name]; twice && scenario.Name != "" {
			file.report(strictyaml.At("name"), "duplicate name %q, which %s has too; rename one of them", scenario.Name, first)
		}
		taken[scenario.Name] = name
		l.readPatches(file, &scenario)
		l.readDescriptors(file, &scenario)
		l.readDiff(ctx, file, scenario.Control)
		if l.rendered {
			l.checkScenario(file, &scenario)
		}
		l.Scenarios = append(l.Scenarios, scenario)
	}
}

func (l *loader) scenarioFiles(project *source) []string {
	var names []string
	for i, pattern := range l.Project.Scenarios {
		at, matched := strictyaml.At("scenarios").Item(i), false
		matches, err := l.files.Glob(pattern)
		for _, match := range matches {
			found, listErr := l.files.Documents(match)
			err, matched = errors.Join(err, listErr), matched || len(found) > 0
			for _, name := range found {
				if len(names) <= MaxScenarios && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		switch {
		case len(names) > MaxScenarios:
			project.report(at, "there are more scenarios than the limit of %d; narrow the pattern, or split the project", MaxScenarios)
			return nil
		case err != nil:
			project.fail(at, err)
		case !matched:
			project.report(at, "the pattern %q matches no file; check it against the files that git does not ignore", pattern)
		}
	}
	return names
}
