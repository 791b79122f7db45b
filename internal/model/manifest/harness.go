package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Harness returns the objects that the harness adds to a namespace: the rig's pod, the Services that lead to it, and the
// network policies. It does not read LinkIPs, which are known only once these have been applied.
func Harness(objects []Object, inst Instrumentation) ([]Object, error) {
	wiring, err := Wire(objects, inst.Project)
	if err != nil {
		return nil, err
	}
	own := append(isolationPolicies(objects, inst), rigPod(inst))
	for _, name := range slices.Sorted(maps.Keys(wiring.Witnesses)) {
		own = append(own, rigService(name, map[int]int{witnessPort(inst.Project.Witnesses[name]): wiring.Witnesses[name]}))
	}
	for _, d := range wiring.redirects {
		own = append(own, rigService(d.service, d.ports))
	}
	harness := make([]Object, len(own))
	for i, typed := range own {
		if harness[i], err = Own(typed, inst); err != nil {
			return nil, err
		}
	}
	return harness, nil
}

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

func rigLabels() map[string]string { return map[string]string{rigLabel: "true"} }

// rigPod is the pod that serves the links and witnesses. It has no readiness probe, which would add a second to each
// deployment. The deployer connects to its ready port instead.
func rigPod(inst Instrumentation) *corev1.Pod {
	c := rigContainer(inst.RigImage)
	c.Command = []string{rigServer}
	c.Env = []corev1.EnvVar{{Name: rigConfigEnv, Value: inst.RigConfig}}
	// With no request, a busy application would starve the proxy and add latency that no scenario asked for.
	c.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: RigName, Labels: rigLabels(), Annotations: map[string]string{WorkloadAnnotation: "pod/" + RigName},
		},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{c},
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(1)),
		},
	}
	pinEgress(&pod.Spec, inst.Egress)
	return pod
}

// rigContainer meets the strictest Pod Security level, so that it fits into any pod.
func rigContainer(image Image, args ...string) corev1.Container {
	return corev1.Container{
		Name: RigName, Image: image.Reference, ImagePullPolicy: corev1.PullNever, Args: args,
		SecurityContext: &corev1.SecurityContext{
			RunAsUser:                new(int64(65532)),
			RunAsNonRoot:             new(true),
			ReadOnlyRootFilesystem:   new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

func rigService(name string, ports map[int]int) *corev1.Service {
	service := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: rigLabels()},
	}
	for _, port := range slices.Sorted(maps.Keys(ports)) {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: "tcp-" + strconv.Itoa(port), Port: int32(port), TargetPort: intstr.FromInt32(int32(ports[port])),
		})
	}
	return service
}

// These prefixes are reserved for the harness. An application's names and labels may not use them.
const (
	namePrefix  = "shakedown-"
	labelPrefix = "shakedown.dev/"
)

// RigName names the rig's pod and its containers.
const RigName = namePrefix + "rig"

// What the rig's program expects. Its package does I/O, so these are copies, and a test keeps them equal.
const (
	rigServer    = "/shakedown-rig-server"
	rigConfigEnv = "SHAKEDOWN_RIG_CONFIG"
	rigPodUIDEnv = "SHAKEDOWN_POD_UID"
	firstRigPort = 10000
	rigDirectory = "/.shakedown"
	rigBinDir    = rigDirectory + "/bin"
	rigStateDir  = rigDirectory + "/state"
)

// Labels and annotations.
const (
	// InstallationLabel and RunLabel say who owns a namespace.
	InstallationLabel = labelPrefix + "installation"
	RunLabel          = labelPrefix + "run"
	// StampAnnotation ties those labels to one namespace, so that a copy of the namespace does not count as ours.
	StampAnnotation = labelPrefix + "stamp"
	// WorkloadAnnotation is on every pod, and names the object that it was made from, as kind/name.
	WorkloadAnnotation = labelPrefix + "workload"
	// SecretLabel marks the Secrets that the project file asks for.
	SecretLabel = labelPrefix + "secret"

	rigLabel = labelPrefix + "rig"
)

// ClusterDomain ends the full name of every Service.
const ClusterDomain = "cluster.local"

// hostNames lists every form in which DNS answers for a name in a namespace.
func hostNames(name, namespace string) []string {
	qualified := name + "." + namespace
	return []string{name, qualified, qualified + ".svc", qualified + ".svc." + ClusterDomain}
}
