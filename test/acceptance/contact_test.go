//go:build real

package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

func TestARunAfterARebootStartsAfresh(t *testing.T) {
	own.join(t)
	i := harness.New(t)
	// It also shows that Temporal's database stays in a home whose name would end a URI's path.
	harness.Must(t, os.Rename(i.Dir, i.Dir+"?a#b"))
	i.Dir += "?a#b"
	cluster, err := warmEnclosure(t, i).PID()
	harness.Must(t, err)
	require.FileExists(t, i.Path("temporal", "temporal.db"))
	repo := harness.Relay(t, "store-down").Edit("scenarios/store-down.yaml", "for: 1s", "for: 5s")
	repo.Commit("Add the relay")

	first := i.Qualify(t, repo, "--draft")
	stranded := first.Await(`Run (\S+)`)[1]
	harness.Eventually(t, "the fault", func() error {
		if journals, _ := filepath.Glob(i.Path("runs", stranded, "journals", "*")); len(journals) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	for _, pid := range []int{first.Process.Pid, -i.Stack(t).PID, cluster} {
		harness.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	harness.Eventually(t, "the cluster's end", func() error {
		if syscall.Kill(cluster, 0) == nil {
			return os.ErrExist
		}
		return nil
	})

	second := i.Qualify(t, repo, "--draft").Exits(0).Says("The cluster of run " + stranded + " is gone")
	require.NotEqual(t, stranded, second.Summary().Run)
	require.NoFileExists(t, i.Path("unfinished", stranded))
}

func TestCommandsThatCouldReadTheKeyDoNotQualify(t *testing.T) {
	own.join(t)
	broken := t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(broken, "bwrap"), []byte("#!/bin/sh\necho namespaces are restricted >&2; exit 1\n"), 0o755))
	i := harness.New(t, "PATH="+broken+":"+os.Getenv("PATH"), "DOCKER_HOST=unix://"+filepath.Join(broken, "none"))
	i.Run(t, "up", "--provider", "native").Exits(0)
	repo := harness.Relay(t, "baseline", "worker-deleted").Review(i)

	exposed := i.Qualify(t, repo).Exits(0).Says("namespaces are restricted")
	i.Verify(t, exposed.Summary().Out).Exits(1).Says("could have read the signing key")

	i.Configure(t, func(s *home.Settings) { s.Sandbox.Isolation = "none" })
	i.Verify(t, i.Qualify(t, repo).Exits(0).Summary().Out).Exits(0)
}

func TestARepositoryAsOthersWriteIt(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	t.Run("its CI describes the commit, and its pod says why it cannot start", func(t *testing.T) {
		repo := harness.Relay(t, "baseline").Edit("shakedown.yaml", "run: test -f main.go", "run: 'git describe --tags | grep ^v1.2.0-1-'").
			Edit("deploy/relay.yaml", "args: [", "command: [/absent]\n          args: [")
		repo.Git("tag", "v1.2.0", repo.Commit("Add the relay"))
		repo.Commit("Move on")
		i.Qualify(t, repo, "--draft").Exits(1).Finds(verdict.DeployFailed).Says("its command is not in the image")
	})
	t.Run("a chart sees the cluster's own capabilities", func(t *testing.T) {
		files, _ := filepath.Glob(i.Path("clusters", "native", "*", "kubeconfig"))
		config, err := clientcmd.BuildConfigFromFlags("", files[0])
		harness.Must(t, err)
		_, groups, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerGroupsAndResources()
		harness.Must(t, err)
		var served []string
		for _, group := range groups {
			served = append(served, group.GroupVersion)
			for _, resource := range group.APIResources {
				if !strings.Contains(resource.Name, "/") {
					served = append(served, group.GroupVersion+"/"+resource.Kind)
				}
			}
		}
		require.Subset(t, render.APIVersions(), served)
		for _, version := range render.APIVersions() {
			if regexp.MustCompile(`v\d+$`).MatchString(version) {
				require.Contains(t, served, version)
			}
		}
	})
	t.Run("its pods wait for a post-install hook", func(t *testing.T) {
		repo := harness.Courier(t, "baseline").Edit("shakedown.yaml", "run: go test ./...", "run: 'true'").
			Edit("shakedown.yaml", "sources: [{manifests: deploy}]", "sources: [{manifests: deploy}, {helm: {chart: chart}}]").
			Write("chart/Chart.yaml", "{apiVersion: v2, name: extra, version: 1.0.0}").Write("chart/templates/all.yaml", waitsForItsHook)
		i.Qualify(t, repo, "--draft").Exits(0)
	})
}

const waitsForItsHook = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: schema}
spec: {storageClassName: fast, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: reader}
spec:
  containers:
    - name: main
      image: postgres:15
      command: [sh, -c, "trap exit TERM; while :; do busybox sleep 1; done"]
      readinessProbe: {exec: {command: [sh, -c, test -e /schema/migrated]}, periodSeconds: 1}
      volumeMounts: [{name: schema, mountPath: /schema}]
  volumes: [{name: schema, persistentVolumeClaim: {claimName: schema}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: post-install}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "postgres:15", command: [sh, -c, ": >/schema/migrated"], volumeMounts: [{name: schema, mountPath: /schema}]}]
      volumes: [{name: schema, persistentVolumeClaim: {claimName: schema}}]
`
