//go:build k3d

package k3d

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/test/harness"
)

func TestAComposeApplicationGoesFromInitToQualified(t *testing.T) {
	i := onDocker(t, "SHAKEDOWN_ISOLATION=docker")
	compose, err := os.ReadFile("testdata/compose.yaml")
	harness.Must(t, err)
	repo := harness.Copy(t, "examples/tally").Write("compose.yaml", string(compose)).Write("tally.env", "TALLY_PASSWORD=sesame\nTALLY_COOKIE_KEY=crumbs\n")
	for _, name := range []string{"shakedown.yaml", "scenarios", "k8s"} {
		harness.Must(t, os.RemoveAll(filepath.Join(repo.Dir, name)))
	}
	i.Run(t, "init", repo.Dir).Exits(0).Says("Deploying from: {compose: compose.yaml}", "Built from this repository: tally", "PULLED")

	// This is what a person would fill in.
	repo.Edit("shakedown.yaml", "# ci: [{name: unit, run: make test}]", "ci: [{name: unit, run: git describe --always}]").
		Edit("shakedown.yaml", "    # setup:", `    setup: [{http: {url: "http://web:8000/login", form: {user: ada, password: sesame}}}]`).
		Edit("shakedown.yaml", `url: "http://web:8000/"`, `url: "http://web:8000/votes", form: {choice: tea}`).
		Edit("shakedown.yaml", "# converge: {quiet: 65s}", "converge: {quiet: 6s}")
	repo.Review(i)

	p := i.Qualify(t, repo, "--provider", "k3d").Exits(0)
	i.Verify(t, p.Summary().Out, "--commit", repo.Git("rev-parse", "HEAD"), "--isolation", "docker").Exits(0)
	i.Run(t, "trace", "--links").Exits(0).Says(`vote-store: {from: [deployment/web, deployment/worker], to: "deployment/vote-store:6379"}`)
}
