package manifest

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/scenarios"
)

const (
	trustName = namePrefix + "trust"
	trustDir  = "/etc/shakedown"
	trustFile = "ca.pem"
)

// trustVariables tell Go and OpenSSL, Node.js, Python's requests, curl, the AWS SDKs and gRPC where the authorities are.
var trustVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

func hasHosts(p scenarios.Project) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Witnesses)), func(w scenarios.Witness) bool { return len(w.Hosts) > 0 })
}

// Trust makes the ConfigMap from which pods read some authorities, in PEM.
func Trust(authorities string, inst Instrumentation) (Object, error) {
	return Own(&corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: trustName},
		Immutable: new(true), Data: map[string]string{trustFile: authorities},
	}, inst)
}

// trustWitnesses leaves a variable that the manifests set, since the application needs the authority that it names.
func trustWitnesses(pod *corev1.PodSpec) {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: trustName}}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: trustName, VolumeSource: corev1.VolumeSource{ConfigMap: source}})
	for _, c := range containers(pod) {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: trustName, MountPath: trustDir, ReadOnly: true})
		var ours []corev1.EnvVar
		for _, name := range trustVariables {
			if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name }) {
				ours = append(ours, corev1.EnvVar{Name: name, Value: trustDir + "/" + trustFile})
			}
		}
		// They come first, so that the application's own variables can refer to them.
		c.Env = append(ours, c.Env...)
	}
}
