package manifest

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shakedown/shakedown/internal/model/network"
)

// namePrefix is reserved for the harness's objects.
const namePrefix = "shakedown-"

// Own converts a typed object of the harness, and gives it the experiment's namespace and labels.
func Own(typed runtime.Object, inst Instrumentation) (Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return Object{}, fmt.Errorf("encode a %T: %w", typed, err)
	}
	o := Object{Unstructured: &unstructured.Unstructured{Object: content}}
	o.SetNamespace(inst.Namespace)
	o.SetLabels(labels.Merge(o.GetLabels(), inst.Labels))
	return o, nil
}

// hostNames lists every form in which DNS answers for a name in a namespace.
func hostNames(name, namespace string) []string {
	qualified := name + "." + namespace
	return []string{name, qualified, qualified + ".svc", qualified + ".svc." + network.ClusterDomain}
}
