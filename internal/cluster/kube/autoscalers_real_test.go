//go:build real

package kube

import "testing"

func TestADeploymentWaitsForItsAutoscaler(t *testing.T) {
	t.Parallel()
	n := deploy(t, candidate(t, workloadOf("Deployment", "", "")+"\n---\n"+`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: worker},
		spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}, minReplicas: 2, maxReplicas: 4}}`))
	equal(t, "ready pods", 2, n.Ready(worker))
}
