package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/internal/host/inotify"
)

func TestTheScarcestResourceDecides(t *testing.T) {
	node := corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
		"cpu": resource.MustParse("8"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110"),
	}}}
	for want, requests := range map[int]corev1.ResourceList{
		55: nil,
		8:  {"cpu": resource.MustParse("500m"), "memory": resource.MustParse("64Mi")},
		2:  {"cpu": resource.MustParse("500m"), "memory": resource.MustParse("3Gi")},
	} {
		pod := corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}}
		if got := copies([]corev1.Node{node}, []corev1.Pod{pod, pod}); got != want {
			t.Errorf("%v: want %d, got %d", requests, want, got)
		}
	}
}

func TestInotifyInstancesLimitTheCopies(t *testing.T) {
	pod := corev1.Pod{Spec: corev1.PodSpec{Containers: make([]corev1.Container, 2), InitContainers: make([]corev1.Container, 1)}}
	for free, want := range map[int]int{96: 8, 95: 7, 0: 1} {
		if got := watchable(inotify.Budget{Limit: 128, Free: free}, []corev1.Pod{pod, pod, pod}); got != want {
			t.Errorf("%d free: want %d, got %d", free, want, got)
		}
	}
}
