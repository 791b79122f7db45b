package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

var errChartTooCostly = fmt.Errorf("the chart is over the limit of %s, %d MiB of memory or %d MiB of output; make it render less", timeLimit, memoryLimit>>20, MaxSize>>20)

func helm(ctx context.Context, files *worktree.Tree, chart scenarios.Helm, namespace string) ([]manifest.Object, error) {
	// Helm follows symlinks out of the repository, so it gets a copy of the chart.
	scratch, err := os.MkdirTemp("", "shakedown-helm-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := assembleChart(ctx, files, chart.Chart, scratch, 0); err != nil {
		return nil, err
	}
	objects, err := job{Root: files.Root, Namespace: namespace, Source: scenarios.Source{Helm: &chart}, Chart: scratch}.run(ctx, errChartTooCostly)
	if err != nil {
		for _, values := range append([]string{path.Join(chart.Chart, "Chart.yaml"), path.Join(chart.Chart, "values.yaml")}, chart.Values...) {
			err = explainSyntax(files, values, err)
		}
	}
	return orderHooks(objects), err
}

func copyOut(files *worktree.Tree, name, to string, symlinks int) error {
	const maxSymlinks = 4
	if symlinks > maxSymlinks {
		return fmt.Errorf("%q lies behind a loop of symlinks; remove the loop", name)
	}
	entries, err := files.Files(name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		inner, err := filepath.Rel(name, entry.Name)
		if err != nil {
			return err
		}
		target := filepath.Join(to, inner)
		if files.IsDir(entry.Name) {
			if err := copyOut(files, entry.Name, target, symlinks+1); err != nil {
				return err
			}
			continue
		}
		content, err := files.Read(entry.Name, MaxSize)
		if err != nil {
			return err
		}
		if problems := strictyaml.CheckAliases(entry.Name, content); problems != nil {
			return problems
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, content, 0o600)); err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	return nil
}

// renderChart does what `helm install` does before it asks the cluster, in this process and with no limits.
func renderChart(files *worktree.Tree, copied string, source scenarios.Helm, namespace string) ([]manifest.Object, error) {
	values := map[string]any{}
	for _, name := range source.Values {
		raw, err := files.Read(name, MaxSize)
		if err == nil {
			err = strictyaml.CheckAliases(name, raw).Err()
		}
		if err != nil {
			return nil, err
		}
		more, err := loader.LoadValues(bytes.NewReader(raw))
		if err != nil {
			return nil, fmt.Errorf("%s is not a file of values (%w); mend it", name, err)
		}
		values = loader.MergeMaps(values, more)
	}
	rendered, err := renderTemplates(copied, values, common.ReleaseOptions{Name: source.Release, Namespace: namespace, Revision: 1, IsInstall: true})
	if err != nil {
		cause := strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), copied, source.Chart)), " ")
		return nil, fmt.Errorf("helm failed: %.1000s; mend the chart, or give it the values that it needs", cause)
	}
	return parseChart(source.Chart, rendered)
}

// renderTemplates returns the text of each template and CRD, by its path from the chart's name on.
func renderTemplates(dir string, values map[string]any, release common.ReleaseOptions) (map[string]string, error) {
	chart, err := loader.LoadDir(dir)
	if err != nil {
		return nil, err
	}
	cluster := capabilities()
	if wanted := chart.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, cluster.KubeVersion.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, cluster.KubeVersion.Version)
	}
	if err := chartutil.ProcessDependencies(chart, values); err != nil {
		return nil, err
	}
	// Schema validation is skipped because a values schema may refer to any URL or file.
	top, err := valuesutil.ToRenderValuesWithSchemaValidation(chart, values, release, cluster, true)
	if err != nil {
		return nil, err
	}
	rendered, err := engine.Render(chart, top)
	if err != nil {
		return nil, err
	}
	for _, crd := range chart.CRDObjects() {
		rendered[crd.Filename] = string(crd.File.Data)
	}
	maps.DeleteFunc(rendered, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	return rendered, nil
}

// chartSeparator is Helm's own, which also takes a --- that a template has joined to the next line.
var chartSeparator = regexp.MustCompile(`(?m)^---[ \t]*`)

func parseChart(dir string, rendered map[string]string) (objects []manifest.Object, _ error) {
	var problems strictyaml.Problems
	size := 0
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		_, inner, _ := strings.Cut(name, "/")
		file, text := path.Join(dir, inner), strings.TrimLeftFunc(strings.ReplaceAll(rendered[name], "\r\n", "\n"), unicode.IsSpace)
		if size += len(text); size > MaxSize {
			return nil, errChartTooCostly
		}
		for _, doc := range chartSeparator.Split(text, -1) {
			doc := []byte(strings.TrimLeftFunc(doc, unicode.IsSpace))
			if wrong := strictyaml.CheckAliases(file, doc); wrong != nil {
				return nil, strictyaml.Fail(file, 0, "in what the chart renders, %s", wrong[0].Message)
			}
			found, wrong := section{text: doc}.objects(file)
			for i := range wrong {
				wrong[i].Line = 0 // a line of the output says nothing about the template
			}
			objects, problems = append(objects, found...), append(problems, wrong...)
		}
	}
	return objects, problems.Err()
}
