package project

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/model/manifest"
)

func TestFoldedNamespacesKeepTheirMeaning(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), files{"deploy/policy.yaml": `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: data}
spec:
  podSelector: {}
  ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}]}]
`})
	treetest.Edit(t, root, projectFile, "deploy:\n", "deploy:\n  namespace: shop\n  fold: [data]\n")
	treetest.Edit(t, root, worker, "//redis:", "//redis.data.svc:")
	for range 2 {
		treetest.Edit(t, root, "deploy/redis.yaml", "{name: redis}", "{name: redis, namespace: data}")
	}
	loaded := load(t, root)
	pods := map[string]corev1.PodTemplateSpec{}
	for _, w := range manifest.Objects(loaded.Objects).Workloads() {
		pods[w.Name] = w.Template
	}
	require.Equal(t, "redis://redis.shop.svc:6379/0", pods["worker"].Spec.Containers[0].Env[0].Value)

	selected := func(selector *metav1.LabelSelector) (names []string) {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		require.NoError(t, err)
		for name, pod := range pods {
			if parsed.Matches(labels.Set(pod.Labels)) {
				names = append(names, name)
			}
		}
		return names
	}
	policy := manifest.DecodeAll[networkingv1.NetworkPolicy](loaded.Objects, "NetworkPolicy")[0].Spec
	require.Equal(t, []string{"redis"}, selected(&policy.PodSelector))
	require.ElementsMatch(t, []string{"api", "worker"}, selected(policy.Ingress[0].From[0].PodSelector))
}
