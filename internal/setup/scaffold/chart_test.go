package scaffold

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
)

func TestChart(t *testing.T) {
	files := treetest.Files{"chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n"}
	for name, text := range bare() {
		files[strings.Replace(name, "deploy/", "chart/templates/", 1)] = strings.ReplaceAll(text, "//redis:", "//redis.{{ .Release.Namespace }}.svc:")
	}
	initialised(t, treetest.New(t, files), "- {helm: {chart: chart}}", `redis: {from: [deployment/worker], to: "redis:6379"}`+"\n")
}
