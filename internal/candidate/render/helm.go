package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// kubeVersion is fixed, so that a chart renders the same on every machine and for every provider.
const kubeVersion = "1.34.0"

func helm(ctx context.Context, files *worktree.Tree, chart scenarios.Helm, namespace string) ([]manifest.Object, error) {
	scratch, err := os.MkdirTemp("", "shakedown-helm-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	// Helm follows symlinks out of the repository, so it gets a copy of the chart. Schema validation is skipped because a
	// values schema may refer to any URL or file.
	if err := copyOut(files, chart.Chart, filepath.Join(scratch, "chart"), 0); err != nil {
		return nil, err
	}
	args := []string{
		"template", chart.Release, "./chart", "--namespace", namespace, "--kube-version", kubeVersion,
		"--include-crds", "--skip-schema-validation",
	}
	for i, values := range chart.Values {
		name := fmt.Sprintf("values-%d.yaml", i)
		if err := copyOut(files, values, filepath.Join(scratch, name), 0); err != nil {
			return nil, err
		}
		args = append(args, "--values", name)
	}
	out, err := runHelm(ctx, scratch, args)
	if err != nil {
		for _, values := range append([]string{path.Join(chart.Chart, "values.yaml")}, chart.Values...) {
			err = explainSyntax(files, values, err)
		}
		return nil, err
	}
	if problems := strictyaml.CheckAliases(chart.Chart, out); problems != nil {
		return nil, strictyaml.Fail(chart.Chart, 0, "in what the chart renders, %s", problems[0].Message)
	}
	objects, problems := parseChart(chart.Chart, out)
	return orderHooks(objects), problems.Err()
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

func runHelm(ctx context.Context, dir string, args []string) ([]byte, error) {
	program, err := programs.Path(ctx, "helm", os.Stderr)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	limited, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	// A template can loop or repeat without end, and a packed subchart's aliases have not been checked.
	withLimit := fmt.Sprintf(`ulimit -d %d 2>/dev/null; exec "$@"`, memoryLimit>>10)
	cmd := exec.CommandContext(limited, "/bin/sh", append([]string{"-c", withLimit, "sh", program}, args...)...)
	// With a home of its own, helm finds no plugin, repository or kubeconfig.
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: start helm: %w", ErrUnavailable, err)
	}
	out, readErr := io.ReadAll(io.LimitReader(stdout, MaxSize+1))
	if len(out) > MaxSize {
		cancel()
	}
	switch err := errors.Join(readErr, cmd.Wait()); {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	case limited.Err() != nil, err != nil && overLimit.Match(stderr.Bytes()):
		return nil, fmt.Errorf("the chart is over the limit of %s, %d MiB of memory or %d MiB of output; make it render less", timeLimit, memoryLimit>>20, MaxSize>>20)
	case err != nil:
		cause := cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error())
		return nil, fmt.Errorf("helm failed: %.1000s; make `helm template` work with the chart and its dependencies committed", cause)
	}
	return out, nil
}

var sourceComment = regexp.MustCompile(`(?m)^# Source: [^/\n]+/(.+)$`)

func parseChart(chart string, out []byte) (objects []manifest.Object, problems strictyaml.Problems) {
	file := chart
	for _, doc := range split(bytes.ReplaceAll(out, []byte("\r\n"), []byte("\n"))) {
		if source := sourceComment.FindSubmatch(doc.text); source != nil {
			file = path.Join(chart, string(source[1]))
		}
		found, wrong := doc.objects(file)
		for i := range wrong {
			wrong[i].Line = 0 // a line of the output says nothing about the template
		}
		objects, problems = append(objects, found...), append(problems, wrong...)
	}
	return objects, problems
}

// orderHooks orders install hooks before and after the other objects, and drops hooks that an install does not run.
func orderHooks(objects []manifest.Object) []manifest.Object {
	var before, plain, after []manifest.Object
	for _, o := range objects {
		hooks, isHook := o.GetAnnotations()["helm.sh/hook"]
		switch events := strings.Split(strings.ToLower(strings.ReplaceAll(hooks, " ", "")), ","); {
		case !isHook:
			plain = append(plain, o)
		case slices.Contains(events, "pre-install"):
			before = append(before, o)
		case slices.Contains(events, "post-install"):
			after = append(after, o)
		}
	}
	numberWaves(before, -len(before))
	numberWaves(after, 1)
	return slices.Concat(before, plain, after)
}

// numberWaves starts a new wave after each hook that makes pods, since those are the only hooks that Helm waits for.
func numberWaves(hooks []manifest.Object, wave int) {
	rank := func(o manifest.Object) (weight, runs int) {
		weight, _ = strconv.Atoi(o.GetAnnotations()["helm.sh/hook-weight"]) // helm takes anything else for 0 too
		if o.MakesPods() {
			runs = 1
		}
		return weight, runs
	}
	slices.SortStableFunc(hooks, func(a, b manifest.Object) int {
		weightA, runsA := rank(a)
		weightB, runsB := rank(b)
		return cmp.Or(cmp.Compare(weightA, weightB), cmp.Compare(runsA, runsB), cmp.Compare(a.GetName(), b.GetName()))
	})
	for i := range hooks {
		hooks[i].Wave = wave
		if hooks[i].MakesPods() {
			wave++
		}
	}
}
