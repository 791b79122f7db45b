package fault

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shakedown/shakedown/internal/rig"
)

// A mark says, in an annotation, how far a fault has come. Every change carries the UID and the
// resourceVersion that it was decided on, so an injection that was decided before a restoration is
// refused after it.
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

// A patch is a JSON merge patch that holds for one version of one object.
type patch struct {
	Metadata struct {
		UID             types.UID       `json:"uid"`
		ResourceVersion string          `json:"resourceVersion"`
		Annotations     map[string]mark `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Replicas *int `json:"replicas,omitempty"`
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
		_, err = client.Patch(ctx, name, types.MergePatchType, text, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("patch %s: %w", name, err)
	}
	return nil
}

// A note is a ConfigMap that carries the mark of a fault whose target cannot.
type note struct {
	*corev1.ConfigMap
	mark mark
	// fresh is whether this call made it.
	fresh bool
}

func (e Env) notes() typedcorev1.ConfigMapInterface {
	return e.Namespace.Core().ConfigMaps(e.Namespace.Name())
}

func (p Plan) noteName() string { return rig.Prefix + "fault-" + p.tag() }

// readNote returns an unmarked note where there is none.
func readNote(ctx context.Context, env Env, p Plan) (note, error) {
	found, err := env.notes().Get(ctx, p.noteName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return note{}, nil
	} else if err != nil {
		return note{}, fmt.Errorf("read the fault's note: %w", err)
	}
	return note{ConfigMap: found, mark: p.markOn(found)}, nil
}

// claimNote returns the fault's note, which gets the given mark only if it is new.
func claimNote(ctx context.Context, env Env, p Plan, m mark) (note, error) {
	if n, err := readNote(ctx, env, p); err != nil || n.ConfigMap != nil {
		return n, err
	}
	meta := metav1.ObjectMeta{Name: p.noteName(), Annotations: map[string]string{p.annotation(): string(m)}}
	made, err := env.notes().Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
	if err != nil {
		return note{}, fmt.Errorf("write the fault's note: %w", err)
	}
	return note{ConfigMap: made, mark: m, fresh: true}, nil
}

func (n note) advance(ctx context.Context, env Env, p Plan, m mark) error {
	return send(ctx, env.notes(), n.Name, p.marking(n, m))
}
