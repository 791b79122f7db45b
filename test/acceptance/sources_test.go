//go:build real

package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
	"github.com/shakedown/shakedown/test/harness"
)

// Each source changes the number of workers, so the baseline passes only if it was really rendered.
func TestExampleDeploysFromOtherSources(t *testing.T) {
	shared.join(t)
	example := func(t *testing.T, deploy string) *harness.Repo {
		return harness.Courier(t, "baseline").
			Edit("shakedown.yaml", "run: go test ./...", "run: 'true'").
			Edit("shakedown.yaml", "sources: [{manifests: deploy}]", deploy).
			Edit("scenarios/baseline.yaml", "ready_workers: 2", "ready_workers: 3")
	}
	t.Run("kustomization", func(t *testing.T) {
		repo := example(t, "sources: [{kustomize: overlay}]\n  namespace: prod").
			Write("deploy/kustomization.yaml", "resources: [api.yaml, config.yaml, nats.yaml, postgres.yaml, worker.yaml]").
			Write("overlay/kustomization.yaml", "{namespace: prod, resources: [../deploy], replicas: [{name: worker, count: 3}]}")
		harness.Warm(t).Qualify(t, repo, "--draft").Exits(0)
	})
	t.Run("chart", func(t *testing.T) {
		repo := example(t, "sources: [{helm: {chart: chart, values: [large.yaml]}}]").
			Edit("deploy/worker.yaml", "replicas: 2", "replicas: {{ .Values.workers }}").
			Write("chart/Chart.yaml", "{apiVersion: v2, name: courier, version: 1.0.0}").
			Write("chart/values.yaml", "workers: 2").
			Write("large.yaml", "workers: 3")
		harness.Must(t, os.Rename(filepath.Join(repo.Dir, "deploy"), filepath.Join(repo.Dir, "chart", "templates")))
		harness.Warm(t).Qualify(t, repo, "--draft").Exits(0)
	})
}

func TestNativeRefusesEgress(t *testing.T) {
	own.join(t)
	i := harness.New(t)
	i.Configure(t, func(s *home.Settings) { s.Egress = []scenarios.Address{{Host: "models.invalid", Port: 443}} })
	repo := harness.Relay(t, "baseline").Edit("shakedown.yaml", "workers:", "egress: ['models.invalid:443']\nworkers:")
	p := i.Qualify(t, repo, "--draft").Exits(4).Finds(verdict.EgressRefused).Says("a native cluster has no route out")
	if got := begun(p.Evidence()); len(got) != 1 {
		t.Errorf("want only the checkout, got %v", got)
	}
}
