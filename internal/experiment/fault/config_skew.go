package fault

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

const holdScheduling = "shakedown.dev/fault"

// configSkew adds one pod, made from the workload's template with other variables. The fault's marker owns that pod, so
// the workload's controller neither adopts nor removes it.
type configSkew struct{}

func (configSkew) plan(ctx context.Context, env Env, p *Plan, _ Choice) error {
	w, err := pinWorkload(ctx, env, p)
	if err == nil {
		_, err = containerOf(w.template.ObjectMeta, &w.template.Spec, *p, "")
	}
	return err
}

func (configSkew) revalidate(ctx context.Context, env Env, p Plan) error {
	_, err := pinnedWorkload(ctx, env, p)
	return err
}

func (configSkew) name(p Plan) string {
	return fmt.Sprintf("%.40s-skew-%s", strings.ReplaceAll(p.Spec.Target.Name, ".", "-"), p.tag())
}

// A create request cannot have a precondition. So inject creates the pod unschedulable, and releases it only if the
// marker still shows no restoration. A restoration writes the marker first, and then looks for the pod.
func (k configSkew) inject(ctx context.Context, env Env, p Plan) error {
	w, err := pinnedWorkload(ctx, env, p)
	if err != nil {
		return err
	}
	n, err := claimMarker(ctx, env, p, applied)
	if err != nil {
		return err
	}
	extra, err := k.extra(ctx, env, p, n)
	if err == nil && extra == nil && !n.mark.ended() {
		extra, err = k.create(ctx, env, p, w, n)
	}
	if err == nil {
		n, err = readMarker(ctx, env, p)
	}
	switch {
	case err != nil:
		return err
	case n.mark != applied:
		if err := k.remove(ctx, env, extra); err != nil {
			return err
		}
		return errFenced
	case len(extra.Spec.SchedulingGates) > 0:
		extra.Spec.SchedulingGates = nil
		if _, err := env.pods().Update(ctx, extra, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("let pod %s be scheduled: %w", extra.Name, err)
		}
	}
	if pod, seen := env.Namespace.Pod(extra.Name); !seen || !live(pod) {
		return notYet("the extra pod %s is not running", extra.Name)
	}
	return nil
}

// extra returns our pod, or nil.
func (k configSkew) extra(ctx context.Context, env Env, p Plan, n marker) (*corev1.Pod, error) {
	pod, err := env.pods().Get(ctx, k.name(p), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the extra pod: %w", err)
	case !metav1.IsControlledBy(pod, n):
		return nil, changed("pod %s is not the one that this fault made", pod.Name)
	}
	return pod, nil
}

func (k configSkew) create(ctx context.Context, env Env, p Plan, w workload, n marker) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: w.template.ObjectMeta, Spec: w.template.Spec}
	pod.Name = k.name(p)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: n.Name, UID: n.UID, Controller: new(true)}}
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: holdScheduling}}
	for _, claim := range w.claims {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name}) // an emptyDir, by default
	}
	container, err := containerOf(pod.ObjectMeta, &pod.Spec, p, "")
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Env)) {
		variable := corev1.EnvVar{Name: name, Value: p.Spec.Env[name]}
		// In place, because a later variable may refer to this one.
		if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
			container.Env[i] = variable
		} else {
			container.Env = append(container.Env, variable)
		}
	}
	if pod, err = env.pods().Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("create the extra pod: %w", err)
	}
	return pod, nil
}

func (configSkew) remove(ctx context.Context, env Env, pod *corev1.Pod) error {
	if pod == nil || pod.DeletionTimestamp != nil {
		return nil
	}
	err := env.pods().Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}

// live ignores readiness, because a misconfigured pod may rightly refuse work by turning unready.
func live(pod kube.Pod) bool {
	stopped := func(s corev1.ContainerStatus) bool { return s.State.Running == nil }
	return !pod.Terminating() && pod.Status.Phase == corev1.PodRunning && !slices.ContainsFunc(pod.Status.ContainerStatuses, stopped)
}

func configurationDigest(pod kube.Pod) string {
	variables := map[string]corev1.EnvVar{}
	for _, container := range pod.Spec.Containers {
		for _, variable := range container.Env {
			variables[container.Name+"/"+variable.Name] = variable
		}
	}
	text, _ := json.Marshal(variables) // the API server has encoded these before
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

func (k configSkew) confirm(_ context.Context, env Env, p Plan) (evidence.Proof, error) {
	extra, seen := env.Namespace.Pod(k.name(p))
	if !seen || !live(extra) {
		return evidence.Proof{}, notYet("the extra pod %s is not running", k.name(p))
	}
	for _, pod := range env.Namespace.Pods(p.Spec.Target) {
		if live(pod) && configurationDigest(pod) != configurationDigest(extra) {
			return evidence.Proof{
				Summary: fmt.Sprintf("pods %s and %s run with different configurations", pod.Name, extra.Name),
				Facts: field.Set{
					"pod_uid": field.String(string(pod.UID)), "configuration": field.String(configurationDigest(pod)),
					"extra_pod_uid": field.String(string(extra.UID)), "extra_configuration": field.String(configurationDigest(extra)),
				},
			}, nil
		}
	}
	return evidence.Proof{}, notYet("no live pod of %s has another configuration than the extra one", p.Spec.Target)
}

// renew looks for the pod before it reads the marker, since a restoration changes them in the other order.
func (k configSkew) renew(ctx context.Context, env Env, p Plan) error {
	if extra, seen := env.Namespace.Pod(k.name(p)); !env.Namespace.Live() || seen && !extra.Terminating() {
		return nil
	}
	n, err := readMarker(ctx, env, p)
	if err == nil && n.mark == applied {
		return errLapsed
	}
	return err
}

func (k configSkew) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	n, err := claimMarker(ctx, env, p, cancelled)
	if err == nil && n.mark == applied {
		err = n.advance(ctx, env, p, restored)
	}
	if err != nil {
		return evidence.Proof{}, err
	}
	if n.mark == cancelled {
		return neverApplied, nil
	}
	extra, err := k.extra(ctx, env, p, n)
	if err == nil {
		err = k.remove(ctx, env, extra)
	}
	if err != nil {
		return evidence.Proof{}, err
	}
	// Later observations read the watch, so it must have caught up too.
	if _, seen := env.Namespace.Pod(k.name(p)); seen || extra != nil {
		return evidence.Proof{}, notYet("the extra pod %s is still terminating", k.name(p))
	}
	return evidence.Proof{Summary: fmt.Sprintf("the extra pod %s is gone", k.name(p))}, nil
}
