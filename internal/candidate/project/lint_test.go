package project

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
)

func TestLintFindsWhatWouldNeverBecomeReady(t *testing.T) {
	const volumes, redis = "volumes: [{name: data, emptyDir: {}}]", "deploy/redis.yaml"
	require.NoError(t, load(t, treetest.New(t, treetest.Shop())).Lint(""))
	for _, c := range []struct{ file, old, new, level, want string }{
		{old: "emptyDir: {}", new: "secret: {secretName: tls}", want: "redis.yaml:10: statefulset/redis: spec.template.spec.volumes[0]: nothing makes the Secret tls"},
		{old: "emptyDir: {}", new: "persistentVolumeClaim: {claimName: disk}", want: "nothing makes the PersistentVolumeClaim disk"},
		{old: volumes, new: "serviceAccountName: store", want: "nothing makes the ServiceAccount store"},
		{old: volumes, new: "priorityClassName: high", want: "redis.yaml:10: statefulset/redis: spec.template.spec.priorityClassName: the cluster has no PriorityClass high"},
		{old: volumes, new: "nodeSelector: {pool: fast}", want: "the cluster has no node with these labels"},
		{old: "name: server,", new: "name: server, securityContext: {capabilities: {add: [NET_ADMIN]}},", want: "redis.yaml:9: statefulset/redis: spec.template.spec.containers[0].securityContext.capabilities.add: Pod Security level baseline forbids"},
		{level: "restricted", want: "allowPrivilegeEscalation"},
		{old: "apps/v1", new: "apps/v1beta2", want: "redis.yaml:1: statefulset/redis: apiVersion: Kubernetes does not serve it as apps/v1beta2; write apps/v1"},
		{old: "matchLabels: {app: redis}", new: "matchLabels: {app: store}", want: "does not match its own pods"},
		{file: "deploy/api.yaml", old: "selector: {app: api}", new: "selector: {app: apy}", want: "api.yaml:15: service/api: spec.selector: no pod has the labels app=apy"},
	} {
		root := treetest.New(t, treetest.Shop())
		treetest.Edit(t, root, cmp.Or(c.file, redis), c.old, c.new)
		require.ErrorContains(t, load(t, root).Lint(c.level), c.want)
	}
}

func TestLintLeavesWhatMayBeAbsent(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), files{"deploy/token.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: own}, type: kubernetes.io/service-account-token}"})
	treetest.Edit(t, root, worker, "env: [", "env: [{name: A, valueFrom: {secretKeyRef: {name: own, key: token}}}, ")
	treetest.Edit(t, root, projectFile, "workers:", "secrets: {made: {key: generate}}\nworkers:")
	treetest.Edit(t, root, "deploy/redis.yaml", "emptyDir: {}}]", "secret: {secretName: tls, optional: true}}, {name: b, secret: {secretName: made}}]\n      nodeSelector: {kubernetes.io/os: linux}")
	require.NoError(t, load(t, root).Lint(""))
}
