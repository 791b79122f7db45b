package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Preflight checks that every workload is ready and that every container runs the candidate's image, and
// pins what it saw. It leaves the identity's Contract and Rig to the caller.
func (n *Namespace) Preflight(ctx context.Context, d Deployment) (evidence.Identity, error) {
	var names []string
	for _, o := range d.Objects {
		if slices.Contains(pinnedKinds, o.GetKind()) {
			names = append(names, o.String())
		}
	}
	now, err := n.snapshot(ctx, names)
	if err != nil {
		return evidence.Identity{}, err
	}
	for _, pod := range now.pods {
		if err := checkImages(pod, d); err != nil {
			return evidence.Identity{}, err
		}
	}
	identity := evidence.Identity{ClusterUID: n.ref.ClusterUID, Namespace: n.Name(), NamespaceUID: n.ref.UID}
	for _, name := range names {
		w, found := now.workloads[name]
		if !found {
			return evidence.Identity{}, changed(name, "it is gone")
		}
		if w.finished {
			continue
		}
		if err := w.checkTemplate(); err != nil {
			return evidence.Identity{}, err
		}
		if err := w.checkReady(); err != nil {
			return evidence.Identity{}, err
		}
		identity.Workloads = append(identity.Workloads, w.pin())
	}
	return identity, nil
}

// checkImages compares what the kubelet runs with what the candidate has for that very container.
func checkImages(pod Pod, d Deployment) error {
	i := slices.IndexFunc(d.Objects, func(o manifest.Object) bool { return o.String() == pod.Workload() })
	if i < 0 {
		return changed("pod/"+pod.Name, "it is not one of the candidate's")
	}
	template, err := d.Objects[i].Template()
	if err != nil {
		return fmt.Errorf("read %s: %w", d.Objects[i], err)
	}
	want := map[string]string{}
	for name, written := range images(template.Spec) {
		image, err := d.Plan.FirstImage(pod.Workload(), written)
		if err != nil {
			return err
		}
		want[name] = image.ID
	}
	for _, c := range pod.statuses() {
		// A container that has not started has no image yet, and its workload is not ready.
		if c.ImageID != want[c.Name] && (c.ImageID != "" || c.Ready) {
			return wrongImage(pod.Name, c.Name, want[c.Name], c.ImageID)
		}
	}
	return nil
}

func wrongImage(pod, container, want, got string) verdict.Finding {
	// What precedes the digest names a registry.
	digest := got[strings.LastIndex(got, "@")+1:]
	return verdict.Finding{Code: verdict.TargetChanged, Check: "pod/" + pod, Want: want, Got: digest, Detail: "the image of container " + container}
}

// Revalidate checks that what preflight pinned is still there, unchanged and ready.
func (n *Namespace) Revalidate(ctx context.Context, identity evidence.Identity) error {
	now, _, err := n.compare(ctx, identity, nil)
	if err != nil {
		return err
	}
	for _, pinned := range identity.Workloads {
		w := now.workloads[pinned.Name]
		if err := w.checkReady(); err != nil {
			return err
		}
		if !slices.EqualFunc(w.pin().Pods, pinned.Pods, func(a, b evidence.Pod) bool { return slices.Equal(a.Containers, b.Containers) }) {
			return unhealthy(w.name, "a container restarted after preflight")
		}
	}
	return nil
}

// Repin is Revalidate after a fault. The workloads that were hit may have other pods, and are pinned again. Nothing
// need be ready, since the fault may be the cause.
func (n *Namespace) Repin(ctx context.Context, identity evidence.Identity, hit []string) ([]evidence.Workload, error) {
	_, repinned, err := n.compare(ctx, identity, hit)
	return repinned, err
}

// compare reads from the API server, since the watch may be a moment behind.
func (n *Namespace) compare(ctx context.Context, identity evidence.Identity, hit []string) (now snapshot, repinned []evidence.Workload, err error) {
	if identity.ClusterUID != n.ref.ClusterUID || identity.Namespace != n.Name() || identity.NamespaceUID != n.ref.UID {
		return now, nil, changed("namespace/"+n.Name(), "preflight pinned another cluster or namespace")
	}
	var names []string
	for _, pinned := range identity.Workloads {
		names = append(names, pinned.Name)
	}
	if now, err = n.snapshot(ctx, names); err != nil {
		return now, nil, err
	}
	for _, pinned := range identity.Workloads {
		if w := now.workloads[pinned.Name]; w.uid == pinned.UID && slices.Contains(hit, pinned.Name) {
			repinned = append(repinned, w.pin())
		} else if err := w.checkSame(pinned); err != nil {
			return now, nil, err
		}
	}
	return now, repinned, nil
}

func (w workload) checkSame(pinned evidence.Workload) error {
	if w.uid != pinned.UID {
		return changed(pinned.Name, "it was deleted or replaced after preflight")
	}
	if err := w.checkTemplate(); err != nil {
		return err
	}
	for _, was := range pinned.Pods {
		i := slices.IndexFunc(w.pods, func(pod Pod) bool { return string(pod.UID) == was.UID })
		if i < 0 {
			return changed("pod/"+was.Name, "it was deleted or replaced after preflight")
		}
		for _, c := range was.Containers {
			status, _ := w.pods[i].Container(c.Name)
			if status.ImageID != c.Image && status.ImageID != "" {
				return wrongImage(was.Name, c.Name, c.Image, status.ImageID)
			}
		}
	}
	if len(w.pods) != len(pinned.Pods) || w.replicas != len(pinned.Pods) {
		return changed(w.name, "it has other pods than preflight pinned")
	}
	return nil
}

// checkTemplate sees a change of image before any container runs the new one.
func (w workload) checkTemplate() error {
	for _, pod := range w.pods {
		asked := images(pod.Spec)
		for name, image := range images(w.template) {
			if asked[name] != image {
				return changed(w.name, "the image of container %s was changed", name)
			}
		}
	}
	return nil
}

func (w workload) checkReady() error {
	ready := countReady(w.pods)
	if ready == w.replicas && ready == len(w.pods) {
		return nil
	}
	detail := fmt.Sprintf("%d of %d pods ready", ready, w.replicas)
	if i := slices.IndexFunc(w.pods, func(pod Pod) bool { return !pod.Ready() }); i >= 0 && whyUnready(w.pods[i]) != "" {
		detail += "; " + whyUnready(w.pods[i])
	}
	return unhealthy(w.name, detail)
}

func unhealthy(what, detail string) verdict.Finding {
	return verdict.Finding{Code: verdict.UnhealthyBeforeFault, Check: what, Detail: detail}
}

func (w workload) pin() evidence.Workload {
	pinned := evidence.Workload{Name: w.name, UID: w.uid}
	for _, pod := range w.pods {
		p := evidence.Pod{Name: pod.Name, UID: string(pod.UID)}
		for _, c := range pod.statuses() {
			if c.State.Running != nil {
				p.Containers = append(p.Containers, evidence.Container{Name: c.Name, ID: c.ContainerID, Image: c.ImageID})
			}
		}
		pinned.Pods = append(pinned.Pods, p)
	}
	return pinned
}

// images maps each container's name to the reference that it asks for.
func images(pod corev1.PodSpec) map[string]string {
	images := map[string]string{}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		images[c.Name] = c.Image
	}
	return images
}
