package manifest

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/scenarios"
)

// An Instrumentation says how to adapt an application's objects to one experiment.
type Instrumentation struct {
	Project scenarios.Project
	// Images is keyed by a reference exactly as written, or else by its Repository.
	Images map[string]Image
	// Earlier holds the images on which a workload begins, by repository, where a rollout will upgrade it.
	Earlier map[string]map[string]Image
	// Relayed are the links that an http fault will be put on.
	Relayed []scenarios.Link
	// Egress holds the addresses of the project's outside hosts.
	Egress []Endpoint

	// The rest is known only once there is a namespace.
	Namespace string
	// Labels go on every object but the pods, which could read them.
	Labels map[string]string
}

// An Image is a tarball in the format of `docker save`, holding one image.
type Image struct {
	// Reference is the image's tag in the tarball, and the name by which pods ask for it.
	Reference string `json:"reference"`
	// ID is the digest of the image's configuration, which is what the kubelet reports.
	ID      string `json:"id"`
	Tarball string `json:"tarball"`
}

// An Endpoint is a host and port outside the namespace, with the host's addresses.
type Endpoint struct {
	Address scenarios.Address `json:"address"`
	IPs     []netip.Addr      `json:"ips"`
}

func (e Endpoint) addresses() (all []netip.AddrPort) {
	for _, ip := range e.IPs {
		all = append(all, netip.AddrPortFrom(ip, uint16(e.Address.Port)))
	}
	return all
}

// Image returns the image that replaces a reference in the manifests.
func (p Instrumentation) Image(written string) (Image, error) {
	if image, found := p.Images[written]; found {
		return image, nil
	}
	repository, err := Repository(written)
	if err != nil {
		return Image{}, err
	}
	image, found := p.Images[repository]
	if !found {
		return Image{}, fmt.Errorf("no image was built or resolved for %s", written)
	}
	return image, nil
}

// FirstImage is Image for a container of a workload as it is deployed.
func (p Instrumentation) FirstImage(workload, written string) (Image, error) {
	repository, _ := Repository(written) // Image reports a bad reference
	if image, found := p.Earlier[workload][repository]; found {
		return image, nil
	}
	return p.Image(written)
}

// ImagesOf gives the candidate's image for each container of a workload.
func (p Instrumentation) ImagesOf(w scenarios.Workload, objects Objects) (map[string]Image, error) {
	images := map[string]Image{}
	for name, written := range objects.ImagesOf(w) {
		image, err := p.Image(written)
		if err != nil {
			return nil, err
		}
		images[name] = image
	}
	return images, nil
}

// Instrument returns copies of the objects as they are deployed, without the NetworkPolicies, which go into the
// Fence. It adds nothing to a pod but one annotation, and trust in the witnesses' hosts.
// It fails for objects that Check refuses.
func Instrument(objects []Object, inst Instrumentation) ([]Object, error) {
	if refusals := Check(objects, inst.Project); len(refusals) > 0 {
		return nil, refusals[0].Finding()
	}
	in := instrumenter{Instrumentation: inst, renamer: newRenamer(objects, inst)}
	var instrumented []Object
	for _, o := range objects {
		if o.is("NetworkPolicy") {
			continue
		}
		o.Unstructured = o.DeepCopy()
		if err := in.object(o); err != nil {
			return nil, fmt.Errorf("instrument %s in %s: %w", o, o.File, err)
		}
		instrumented = append(instrumented, o)
	}
	return instrumented, nil
}

type instrumenter struct {
	Instrumentation
	renamer renamer
}

func (in instrumenter) object(o Object) error {
	o.SetNamespace(in.Namespace)
	if !o.is("Pod") {
		o.SetLabels(labels.Merge(o.GetLabels(), in.Labels))
	}
	switch {
	case o.is("Service"):
		return edit(o, makeClusterLocal)
	case o.is("RoleBinding"):
		return edit(o, func(binding *rbacv1.RoleBinding) {
			for i := range binding.Subjects {
				binding.Subjects[i].Namespace = in.Namespace
			}
		})
	case o.is("ConfigMap"), o.is("Secret"):
		in.renamer.data(o)
	case o.is("PersistentVolumeClaim"):
		return edit(o, func(claim *corev1.PersistentVolumeClaim) { makeLocal(&claim.Spec) })
	case o.is("Job"):
		// A second attempt at deploying would run a Job again if it had removed itself.
		unstructured.RemoveNestedField(o.Object, "spec", "ttlSecondsAfterFinished")
		return in.pods(o)
	case o.is("StatefulSet"):
		return cmp.Or(in.claims(o), in.pods(o))
	case o.MakesPods():
		return in.pods(o)
	}
	return nil
}

// claims adds our labels to a StatefulSet's volume claim templates, so that its claims are owned like every other object.
func (in instrumenter) claims(o Object) error {
	return edit(o, func(set *appsv1.StatefulSet) {
		for i := range set.Spec.VolumeClaimTemplates {
			claim := &set.Spec.VolumeClaimTemplates[i]
			claim.Labels = labels.Merge(claim.Labels, in.Labels)
			makeLocal(&claim.Spec)
		}
	})
}

// makeLocal asks for a new volume of the cluster's only class. On one node, all pods can share one that is ReadWriteOnce.
func makeLocal(claim *corev1.PersistentVolumeClaimSpec) {
	claim.StorageClassName, claim.VolumeAttributesClassName, claim.Selector, claim.VolumeName = nil, nil, nil, ""
	if len(claim.AccessModes) > 0 && !slices.Contains(claim.AccessModes, corev1.ReadWriteOncePod) {
		claim.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
}

// makeClusterLocal drops node ports and fixed addresses, which would collide between experiments.
func makeClusterLocal(service *corev1.Service) {
	written := service.Spec
	service.Spec = corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Selector: written.Selector, Ports: written.Ports,
		SessionAffinity: written.SessionAffinity, SessionAffinityConfig: written.SessionAffinityConfig,
		PublishNotReadyAddresses: written.PublishNotReadyAddresses, InternalTrafficPolicy: written.InternalTrafficPolicy,
		TrafficDistribution: written.TrafficDistribution,
	}
	if written.ClusterIP == corev1.ClusterIPNone {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	for i := range service.Spec.Ports {
		service.Spec.Ports[i].NodePort = 0
	}
}

func (in instrumenter) pods(o Object) error {
	template, err := o.Template()
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, label.Workload, o.String())
	for _, c := range containers(&template.Spec) {
		image, err := in.FirstImage(o.String(), c.Image)
		if err != nil {
			return err
		}
		c.Image, c.ImagePullPolicy = image.Reference, corev1.PullNever
		in.renamer.container(c)
	}
	for _, volume := range template.Spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			makeLocal(&volume.Ephemeral.VolumeClaimTemplate.Spec)
		}
	}
	if hasHosts(in.Project) {
		trustWitnesses(&template.Spec)
	}
	return o.setTemplate(template)
}
