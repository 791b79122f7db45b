//go:build k3d

package image

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/k3d/dockertest"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/scenarios"
)

func init() { withEngine = dockertest.Run }

const stages = `FROM scratch AS base
COPY busybox /bin/sh

FROM base AS release
ARG MODE
ARG HARNESS_TOKEN
RUN echo "$MODE$HARNESS_TOKEN" >/mode

FROM base AS broken
RUN echo some output; exit 3
`

func TestDockerfile(t *testing.T) {
	t.Setenv("DOCKER_HOST", dockertest.Host(t))
	t.Setenv("HARNESS_TOKEN", "secret")
	busybox, err := programs.Path(t.Context(), "busybox", os.Stderr)
	must(t, err)
	shell, err := os.ReadFile(busybox)
	must(t, err)
	r := request(t, scenarios.Image{
		Dockerfile: "build/Dockerfile", Context: "web", Target: "release", Args: map[string]string{"MODE": "a $(b) --c", "HARNESS_TOKEN": ""},
	}, map[string]string{"build/Dockerfile": stages, "web/index.html": ""})
	r.Arch = runtime.GOARCH
	must(t, os.WriteFile(filepath.Join(r.Checkout, "web", "busybox"), shell, 0o755))

	first, _ := build(t, r)
	if _, files := load(t, first); string(files["mode"].content) != "a $(b) --c\n" {
		t.Errorf("the build saw %q", files["mode"].content)
	}
	if again, _ := build(t, r); again != first {
		t.Errorf("an unchanged build gave %+v, then %+v", first, again)
	}
	r.Image.Args["MODE"] = "changed"
	if changed, _ := build(t, r); changed.ID == first.ID {
		t.Error("a changed argument gave the same image")
	}
	r.Image.Target = "broken"
	if finding := fails(t, r, "some output"); strings.Contains(finding, "some output") {
		t.Errorf("the finding holds output: %v", finding)
	}

	tags, err := docker(t.Context(), "image", "ls", "--format", "{{.Tag}}", "shakedown.local/example-test-team-app")
	if err != nil || tags != "latest-build" {
		t.Errorf("the engine keeps the tags %q: %v", tags, err)
	}
	loaded, err := docker(t.Context(), "image", "load", "--input", first.Tarball)
	if err != nil || !strings.Contains(loaded, first.Reference) {
		t.Errorf("docker load gave %q: %v", loaded, err)
	}
	_, err = docker(t.Context(), "image", "rm", first.Reference, reference(r.Repository, "latest-build"))
	must(t, err)
}
