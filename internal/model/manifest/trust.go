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

// Trust makes the ConfigMap from which pods read some authorities, in PEM, and the variables that lead to them.
func Trust(authorities string, inst Instrumentation) (Object, error) {
	variables := map[string]string{}
	for _, name := range trustVariables {
		variables[name] = trustDir + "/" + trustFile
	}
	return Own(&corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: trustName},
		Immutable: new(true), Data: variables,
		// Unlike data, this does not become a variable.
		BinaryData: map[string][]byte{trustFile: []byte(authorities)},
	}, inst)
}

// trustWitnesses puts the variables where any that the manifests set win, since the application needs the authority
// that its own names.
func trustWitnesses(pod *corev1.PodSpec) {
	ours := corev1.LocalObjectReference{Name: trustName}
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: ours, Items: []corev1.KeyToPath{{Key: trustFile, Path: trustFile}}}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: trustName, VolumeSource: corev1.VolumeSource{ConfigMap: source}})
	for _, c := range containers(pod) {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: trustName, MountPath: trustDir, ReadOnly: true})
		c.EnvFrom = slices.Insert(c.EnvFrom, 0, corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: ours}})
	}
}
