package manifest

import (
	"cmp"
	_ "crypto/sha256" // references with a digest parse only where its algorithm is linked in
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/scenarios"
)

// Objects offers queries over rendered objects. They skip objects that do not decode, which Check reports.
type Objects []Object

// A Workload is a Deployment, StatefulSet or DaemonSet.
type Workload struct {
	scenarios.Workload
	Replicas int
	Template corev1.PodTemplateSpec
}

// Workloads lists the workloads, in the order written.
func (objects Objects) Workloads() []Workload {
	var workloads []Workload
	for _, o := range objects {
		if !o.is("Deployment") && !o.is("StatefulSet") && !o.is("DaemonSet") {
			continue
		}
		template, err := o.Template()
		if err != nil {
			continue
		}
		w := Workload{Workload: o.workload(), Replicas: 1, Template: template}
		if replicas, found, _ := unstructured.NestedNumberAsFloat64(o.Object, "spec", "replicas"); found {
			w.Replicas = int(replicas)
		}
		workloads = append(workloads, w)
	}
	return workloads
}

func (o Object) workload() scenarios.Workload {
	return scenarios.Workload{Kind: o.GetKind(), Name: o.GetName()}
}

// Workload finds one workload.
func (objects Objects) Workload(name scenarios.Workload) (Workload, bool) {
	return find(objects.Workloads(), func(w Workload) bool { return w.Workload == name })
}

// Container finds a container as FindContainer does.
func (w Workload) Container(name string) (corev1.Container, bool) {
	if c := FindContainer(w.Template.Annotations, &w.Template.Spec, name); c != nil {
		return *c, true
	}
	return corev1.Container{}, false
}

// FindContainer returns one of the containers that keep running, or nil. With no name it chooses as kubectl does:
// the one that the pod's annotations name, or else the first.
func FindContainer(annotations map[string]string, pod *corev1.PodSpec, name string) *corev1.Container {
	wanted := cmp.Or(name, annotations["kubectl.kubernetes.io/default-container"])
	if c, found := find(lasting(pod), func(c *corev1.Container) bool { return c.Name == wanted }); found || name != "" || len(pod.Containers) == 0 {
		return c
	}
	return &pod.Containers[0]
}

// lasting lists a pod's containers and native sidecars.
func lasting(pod *corev1.PodSpec) []*corev1.Container {
	all := containers(pod)
	sidecars := slices.DeleteFunc(slices.Clone(all[:len(pod.InitContainers)]), func(c *corev1.Container) bool {
		return c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	return slices.Concat(all[len(pod.InitContainers):], sidecars)
}

// ContainerNames lists the containers and native sidecars.
func (w Workload) ContainerNames() []string {
	var names []string
	for _, c := range lasting(&w.Template.Spec) {
		names = append(names, c.Name)
	}
	return names
}

// MemoryLimit is a container's limit in bytes, or 0 where it has none.
func (w Workload) MemoryLimit(container string) int64 {
	c, _ := w.Container(container)
	return c.Resources.Limits.Memory().Value()
}

// UsesEmptyDir reports whether the pods have a volume that goes away with them.
func (w Workload) UsesEmptyDir() bool {
	return slices.ContainsFunc(w.Template.Spec.Volumes, func(v corev1.Volume) bool {
		// A volume with no source at all defaults to an emptyDir.
		return v.EmptyDir != nil || v.Ephemeral != nil || v.VolumeSource == corev1.VolumeSource{}
	})
}

// A Service is one of the application's Services.
type Service struct {
	Name     string
	Headless bool
	Selector map[string]string
	Ports    []corev1.ServicePort
}

// Services lists the Services, in the order written.
func (objects Objects) Services() []Service {
	var services []Service
	for _, s := range DecodeAll[corev1.Service](objects, "Service") {
		services = append(services, Service{Name: s.Name, Headless: s.Spec.ClusterIP == corev1.ClusterIPNone, Selector: s.Spec.Selector, Ports: s.Spec.Ports})
	}
	return services
}

// Service finds one Service.
func (objects Objects) Service(name string) (Service, bool) {
	return find(objects.Services(), func(s Service) bool { return s.Name == name })
}

// HasPort reports whether the Service accepts TCP on a port. A headless Service accepts any port.
func (s Service) HasPort(port int) bool {
	return s.Headless || slices.ContainsFunc(s.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == port && isTCP(p) })
}

func isTCP(p corev1.ServicePort) bool { return p.Protocol == "" || p.Protocol == corev1.ProtocolTCP }

// ServiceName extracts a Service's name from any of its DNS names in the namespace that the sources use.
func ServiceName(host, namespace string) (string, bool) {
	host = strings.TrimSuffix(host, ".")
	name, _, _ := strings.Cut(host, ".")
	return name, slices.Contains(hostNames(name, namespace), host)
}

// Images lists each image reference once, as written, in sorted order.
func (objects Objects) Images() []string {
	var images []string
	for _, o := range objects {
		if template, err := o.Template(); err == nil {
			for _, c := range containers(&template.Spec) {
				images = append(images, c.Image)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// Repository returns an image reference's fully qualified name, without its tag or digest.
func Repository(image string) (string, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", fmt.Errorf("%q is not an image reference: %w", image, err)
	}
	return named.Name(), nil
}

// ShortName is a repository as people write it.
func ShortName(repository string) string {
	return strings.TrimPrefix(strings.TrimPrefix(repository, "docker.io/"), "library/")
}

func find[T any](list []T, matches func(T) bool) (T, bool) {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i], true
	}
	var none T
	return none, false
}

// ImagesOf gives the reference that each container of a workload asks for.
func (objects Objects) ImagesOf(name scenarios.Workload) map[string]string {
	images := map[string]string{}
	w, _ := objects.Workload(name)
	for _, c := range containers(&w.Template.Spec) {
		images[c.Name] = c.Image
	}
	return images
}

// Rolls reports whether a workload replaces all of its pods by itself when its template changes.
func (objects Objects) Rolls(w scenarios.Workload) bool {
	return slices.ContainsFunc(objects, func(o Object) bool {
		paused, _, _ := unstructured.NestedBool(o.Object, "spec", "paused")
		strategy, _, _ := unstructured.NestedString(o.Object, "spec", "updateStrategy", "type")
		kept, _, _ := unstructured.NestedNumberAsFloat64(o.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
		return o.String() == w.String() && !paused && strategy != "OnDelete" && kept == 0
	})
}
