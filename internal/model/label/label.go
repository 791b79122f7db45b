// Package label names the labels and annotations that the harness puts on Kubernetes objects.
package label

// Prefix is reserved for the harness. An application's labels and annotations may not use it.
const Prefix = "shakedown.dev/"

// The labels and annotations.
const (
	// Installation and Run are labels that say who owns a namespace. Pods get neither, since they could read them.
	Installation = Prefix + "installation"
	Run          = Prefix + "run"
	// Stamp is an annotation that ties those labels to one namespace, so that a copy does not count as ours.
	Stamp = Prefix + "stamp"
	// Token is a namespace's annotation with the hash of the token for which the rig will act on it.
	Token = Prefix + "token"
	// Workload is an annotation of every pod. It names the object that the pod was made from, as kind/name.
	Workload = Prefix + "workload"
	// Secret is a label of the Secrets that the project file asks for.
	Secret = Prefix + "secret"
)
