package image

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func TestDockerfilePathsStayInTheCheckout(t *testing.T) {
	r := request(t, scenarios.Image{}, map[string]string{"Dockerfile": "FROM scratch"})
	must(t, os.Symlink(checkout(t, map[string]string{"Dockerfile": "FROM scratch"}), filepath.Join(r.Checkout, "link")))
	for _, tc := range []struct{ dockerfile, context, reason string }{
		{"missing", "", "dockerfile does not exist"},
		{"link/Dockerfile", "", "dockerfile leads out"},
		{"Dockerfile", "link", "context leads out"},
		{"Dockerfile", "..", "context leads out"},
		{"Dockerfile", "https://example.test/context.git", "context does not exist"},
	} {
		r.Image = scenarios.Image{Dockerfile: tc.dockerfile, Context: tc.context}
		fails(t, r, tc.reason)
	}
}

func TestMissingEngineIsNotTheCandidatesFault(t *testing.T) {
	r := request(t, scenarios.Image{Dockerfile: "Dockerfile"}, map[string]string{"Dockerfile": "FROM scratch"})
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("DOCKER_CONTEXT", "")
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	_, err := Build(t.Context(), r)
	if _, decompressor := verdict.AsFinding(err); decompressor || err == nil || !strings.Contains(err.Error(), "needs a Docker engine") {
		t.Errorf("got %v", err)
	}
}
