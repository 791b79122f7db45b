package fault

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A mark is an annotation that records how far a fault has come. Every write has the object's UID and resourceVersion as
// preconditions, so a delayed injection is refused once a restoration has happened.
type mark string

const (
	unmarked  mark = ""
	attempted mark = "attempted"
	applied   mark = "applied"
	// cancelled is the tombstone of a fault that was never applied.
	cancelled mark = "cancelled"
	restored  mark = "restored"
)

func (m mark) ended() bool { return m == cancelled || m == restored }

func (p Plan) annotation() string { return "shakedown.dev/fault-" + p.tag() }

func (p Plan) markOn(object metav1.Object) mark { return mark(object.GetAnnotations()[p.annotation()]) }

// A patch is a strategic merge patch that holds for one version of one object.
type patch struct {
	Metadata struct {
		UID             types.UID       `json:"uid"`
		ResourceVersion string          `json:"resourceVersion"`
		Annotations     map[string]mark `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Replicas *int                                           `json:"replicas,omitempty"`
		Template *applycorev1.PodTemplateSpecApplyConfiguration `json:"template,omitempty"`
	} `json:"spec,omitzero"`
}

func (p Plan) marking(object metav1.Object, m mark) (change patch) {
	change.Metadata.UID, change.Metadata.ResourceVersion = object.GetUID(), object.GetResourceVersion()
	change.Metadata.Annotations = map[string]mark{p.annotation(): m}
	return change
}

type patcher[T any] interface {
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

func send[T any](ctx context.Context, client patcher[T], name string, change patch) error {
	text, err := json.Marshal(change)
	if err == nil {
		_, err = client.Patch(ctx, name, types.StrategicMergePatchType, text, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("patch %s: %w", name, err)
	}
	return nil
}

// A marker is a ConfigMap that carries the mark of a fault whose target cannot.
type marker struct {
	*corev1.ConfigMap
	mark mark
	// fresh is whether this call made it.
	fresh bool
}

func (e Env) markers() typedcorev1.ConfigMapInterface {
	return e.Namespace.Core().ConfigMaps(e.Namespace.Name())
}

func (p Plan) markerName() string { return "shakedown-fault-" + p.tag() }

// readMarker returns an unmarked marker if none exists.
func readMarker(ctx context.Context, env Env, p Plan) (marker, error) {
	found, err := env.markers().Get(ctx, p.markerName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return marker{}, nil
	} else if err != nil {
		return marker{}, fmt.Errorf("read the fault's marker: %w", err)
	}
	return marker{ConfigMap: found, mark: p.markOn(found)}, nil
}

// claimMarker returns the fault's marker. If there is none, it creates one with the given mark.
func claimMarker(ctx context.Context, env Env, p Plan, m mark) (marker, error) {
	if n, err := readMarker(ctx, env, p); err != nil || n.ConfigMap != nil {
		return n, err
	}
	meta := metav1.ObjectMeta{Name: p.markerName(), Annotations: map[string]string{p.annotation(): string(m)}}
	made, err := env.markers().Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
	if err != nil {
		return marker{}, fmt.Errorf("write the fault's marker: %w", err)
	}
	return marker{ConfigMap: made, mark: m, fresh: true}, nil
}

func (n marker) advance(ctx context.Context, env Env, p Plan, m mark) error {
	return send(ctx, env.markers(), n.Name, p.marking(n, m))
}
