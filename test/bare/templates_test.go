//go:build bare

package bare

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/test/harness"
)

// A job is one run of a template, on a reviewed commit of the relay in /project.
type job struct {
	root
	commit, settings, key, public string
}

func newJob(t *testing.T) job {
	i := harness.New(t)
	repo := harness.Relay(t, "baseline", "worker-deleted").Review(i)
	_, err := i.SigningKey()
	harness.Must(t, err)
	j := job{
		root: newRoot(t), commit: repo.Git("rev-parse", "HEAD"),
		settings: read(t, i.SettingsPath()), key: read(t, i.Path("keys", "signer.key")), public: read(t, i.Path("keys", "signer.pub")),
	}
	repo.Git("clone", "--quiet", "--no-hardlinks", ".", j.path("project"))
	// `go install` gets the module from the copy in the root.
	j.must("git config --global url.file:///origin.insteadOf https://github.com/shakedown/shakedown; go env -w GOPRIVATE=github.com/shakedown")
	return j
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

func template[T any](t *testing.T, name string) (parsed T) {
	harness.Must(t, yaml.Unmarshal([]byte(read(t, filepath.Join(harness.Root(), "deploy", "ci", name))), &parsed))
	return parsed
}

func variables(values map[string]string, fill *strings.Replacer) (env []string) {
	for name, value := range values {
		env = append(env, name+"="+fill.Replace(value))
	}
	return env
}

func TestGitLab(t *testing.T) {
	j, definition := newJob(t), template[map[string]struct {
		Variables map[string]string
		Before    []string `json:"before_script"`
		Script    []string
	}](t, "gitlab-ci.yml")["shakedown"]
	env := append(variables(definition.Variables, strings.NewReplacer()), "CI_COMMIT_SHA="+j.commit)
	for name, text := range map[string]string{"SHAKEDOWN_SETTINGS": j.settings, "SHAKEDOWN_SIGNER_KEY": j.key, "SHAKEDOWN_SIGNER_PUB": j.public} {
		j.write("project.tmp/"+name, text)
		env = append(env, name+"=/project.tmp/"+name)
	}
	j.must(strings.Join(slices.Concat([]string{"cd /project"}, definition.Before, definition.Script), "\n"), env...)
	read(t, j.path("project/shakedown-out/junit.xml"))

	j.write("usr/local/bin/bwrap", "#!/bin/sh\nexit 1\n")
	if code := j.run("chmod +x /usr/local/bin/bwrap; cd /project\n"+strings.Join(definition.Script, "\n"), env...); code != 3 {
		t.Errorf("with no sandbox, the job exits %d", code)
	}
}

func TestGitHub(t *testing.T) {
	type step struct {
		Run string
		Env map[string]string
	}
	j, definition := newJob(t), template[struct {
		Jobs map[string]struct {
			Env   map[string]string
			Steps []step
		}
	}](t, "github-actions.yml").Jobs["qualify"]
	fill := strings.NewReplacer("${{ vars.SHAKEDOWN_SETTINGS }}", j.settings, "${{ secrets.SHAKEDOWN_SIGNER_KEY }}", j.key, "${{ vars.SHAKEDOWN_SIGNER_PUB }}", j.public)
	j.write("runner/path", "")
	j.write("runner/env", "")
	// The steps that use an action check the commit out, install Go, and upload the reports.
	for _, s := range slices.DeleteFunc(definition.Steps, func(s step) bool { return s.Run == "" }) {
		j.must("cd /project\n"+s.Run, slices.Concat(variables(definition.Env, fill), variables(s.Env, fill), strings.Fields(read(t, j.path("runner/env"))), []string{
			"PATH=" + strings.Join(append(strings.Fields(read(t, j.path("runner/path"))), searchPath), ":"), "GITHUB_SHA=" + j.commit, "RUNNER_TEMP=/runner",
			"GITHUB_PATH=/runner/path", "GITHUB_ENV=/runner/env", "GITHUB_STEP_SUMMARY=/runner/summary",
		})...)
	}
	if summary := read(t, j.path("runner/summary")); !strings.Contains(summary, "worker-deleted") {
		t.Errorf("the summary is:\n%s", summary)
	}
}
