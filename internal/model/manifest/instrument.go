package manifest

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/scenarios"
)

// An Instrumentation says how to adapt an application's objects to one experiment.
type Instrumentation struct {
	Project scenarios.Project
	// Images is keyed by a reference exactly as written, or else by its Repository.
	Images map[string]Image
	// Rigged lists the workloads in whose containers the rig's program must run.
	Rigged []scenarios.Workload
	// Victims lists the workloads of which a fault picks one pod. Where one has several replicas, the rig's
	// program must be there to say which of them took part in the work.
	Victims  []scenarios.Workload
	RigImage Image
	// Egress holds the addresses of the project's outside hosts.
	Egress []Endpoint

	// The rest is known only once there is a namespace.
	Namespace string
	Labels    map[string]string
	APIServer []Endpoint
	RigConfig string
	// LinkIPs maps the names of the Services from Harness to their cluster IPs.
	LinkIPs map[string]string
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

// Instrument returns copies of the objects as they are deployed. Baselines, experiments and controls
// all go through it, so that they differ only in the fault. It fails for objects that Check refuses.
func Instrument(objects []Object, inst Instrumentation) ([]Object, error) {
	if refusals := Check(objects, inst.Project); len(refusals) > 0 {
		return nil, refusals[0].Finding()
	}
	wiring, _ := wire(objects, inst.Project)
	in := instrumenter{
		Instrumentation: inst, redirects: wiring.redirects,
		policies: decodeAll[networkingv1.NetworkPolicy](objects, "NetworkPolicy"), renamer: newRenamer(objects, inst),
	}
	instrumented := make([]Object, len(objects))
	for i, o := range objects {
		o.Unstructured = o.DeepCopy()
		if err := in.object(o); err != nil {
			return nil, fmt.Errorf("instrument %s in %s: %w", o, o.File, err)
		}
		instrumented[i] = o
	}
	return instrumented, nil
}

type instrumenter struct {
	Instrumentation
	redirects []*redirect
	policies  []networkingv1.NetworkPolicy
	renamer   renamer
}

func (in instrumenter) object(o Object) error {
	o.SetNamespace(in.Namespace)
	o.SetLabels(labels.Merge(o.GetLabels(), in.Labels))
	switch {
	case o.is("Service"):
		return edit(o, makeClusterLocal)
	case o.is("NetworkPolicy"):
		return edit(o, func(policy *networkingv1.NetworkPolicy) { narrow(policy, in.Project.Deploy.Namespace) })
	case o.is("RoleBinding"):
		return edit(o, func(binding *rbacv1.RoleBinding) {
			for i := range binding.Subjects {
				binding.Subjects[i].Namespace = in.Namespace
			}
		})
	case o.is("ConfigMap"), o.is("Secret"):
		in.renamer.data(o)
	case o.is("Job"):
		// A second attempt at deploying would run a Job again if it had removed itself.
		unstructured.RemoveNestedField(o.Object, "spec", "ttlSecondsAfterFinished")
		return in.pods(o)
	case o.is("StatefulSet"):
		in.claims(o)
		return in.pods(o)
	case o.MakesPods():
		return in.pods(o)
	}
	return nil
}

// claims adds our labels to a StatefulSet's volume claim templates, so that its claims are owned like every other object.
func (in instrumenter) claims(o Object) {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "volumeClaimTemplates")
	templates, _ := value.([]any)
	for _, template := range templates {
		if content, ok := template.(map[string]any); ok {
			claim := unstructured.Unstructured{Object: content}
			claim.SetLabels(labels.Merge(claim.GetLabels(), in.Labels))
		}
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
	template.Labels = labels.Merge(template.Labels, in.Labels)
	maps.Copy(template.Labels, policyLabels(in.policies, template.Labels))
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, WorkloadAnnotation, o.String())
	pod := &template.Spec
	for _, c := range containers(pod) {
		image, err := in.Image(c.Image)
		if err != nil {
			return err
		}
		c.Image, c.ImagePullPolicy = image.Reference, corev1.PullNever
		in.renamer.container(c)
	}
	replicas, _, _ := unstructured.NestedNumberAsFloat64(o.Object, "spec", "replicas")
	if slices.Contains(in.Rigged, o.workload()) {
		pod.ShareProcessNamespace = new(true)
		addRig(pod, in.RigImage)
	} else if slices.Contains(in.Victims, o.workload()) && replicas > 1 {
		addRig(pod, in.RigImage)
	}
	for _, d := range in.redirects {
		if !slices.Contains(d.clients, o.workload()) {
			continue
		}
		ip := in.LinkIPs[d.service]
		if ip == "" {
			return fmt.Errorf("the Service %s has no address yet", d.service)
		}
		pod.HostAliases = append(pod.HostAliases, corev1.HostAlias{IP: ip, Hostnames: d.host.names(in.Namespace)})
	}
	pinEgress(pod, in.Egress)
	return o.setTemplate(template)
}

// pinEgress makes pods use the very addresses that the network policy allows, whatever DNS says later.
func pinEgress(pod *corev1.PodSpec, egress []Endpoint) {
	for _, e := range egress {
		_, notAnIP := netip.ParseAddr(e.Address.Host)
		if notAnIP == nil || slices.ContainsFunc(pod.HostAliases, func(alias corev1.HostAlias) bool {
			return slices.Contains(alias.Hostnames, e.Address.Host)
		}) {
			continue
		}
		for _, ip := range e.IPs {
			pod.HostAliases = append(pod.HostAliases, corev1.HostAlias{IP: ip.String(), Hostnames: []string{e.Address.Host}})
		}
	}
}

// addRig mounts the rig's program in every container.
func addRig(pod *corev1.PodSpec, image Image) {
	bin := corev1.VolumeMount{Name: RigName + "-bin", MountPath: rigBinDir}
	state := corev1.VolumeMount{Name: RigName + "-state", MountPath: rigStateDir}
	for _, name := range []string{bin.Name, state.Name} {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	install := rigContainer(image, "install")
	install.VolumeMounts = []corev1.VolumeMount{bin, state}
	install.Env = []corev1.EnvVar{{Name: rigPodUIDEnv, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}}}}
	bin.ReadOnly = true
	for i := range pod.Containers {
		pod.Containers[i].VolumeMounts = append(pod.Containers[i].VolumeMounts, bin, state)
	}
	// The same resources leave the pod's total and its quality-of-service class as they were.
	install.Resources = *pod.Containers[0].Resources.DeepCopy()
	pod.InitContainers = slices.Insert(pod.InitContainers, 0, install)
}
