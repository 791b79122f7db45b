package manifest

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
