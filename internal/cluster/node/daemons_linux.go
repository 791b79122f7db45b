package node

import (
	"strings"

	"github.com/shakedown/shakedown/internal/cluster"
)

// A daemon is a program that runs for as long as the node, in runDir.
type daemon struct {
	program string
	args    []string
	env     []string
}

// Dynamic resource allocation is for devices, and costs every component watches and start-up time.
const noDevices = "--feature-gates=DynamicResourceAllocation=false"

// servingHealth makes a controller serve /healthz on loopback with our certificate, since generating its own is slow.
var servingHealth = []string{"--bind-address=127.0.0.1", "--tls-cert-file=server.pem", "--tls-private-key-file=server.pem", "--authentication-skip-lookup"}

// infrequentGC uses more memory to save CPU time, which a small machine runs out of first.
var infrequentGC = []string{"GOGC=300"}

var etcd = daemon{program: "etcd", env: []string{"GOGC=300", "ETCD_UNSUPPORTED_ARCH=arm64"}, args: []string{
	"--data-dir=/var/lib/etcd",
	"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379",
	"--listen-peer-urls=http://127.0.0.1:2380",
	"--unsafe-no-fsync",
	// By default the last 100,000 writes stay in memory, and five files of them on tmpfs.
	"--snapshot-count=5000", "--max-wals=1", "--max-snapshots=1",
	// A lone member still waits out an election before it serves.
	"--heartbeat-interval=50", "--election-timeout=250",
	"--logger=zap", "--log-level=error",
}}

var containerd = daemon{program: "containerd", env: infrequentGC, args: []string{"--config=containerd.toml"}}

var apiServer = daemon{program: "kube-apiserver", env: infrequentGC, args: []string{
	"--etcd-servers=http://127.0.0.1:2379",
	"--advertise-address=" + address, "--service-cluster-ip-range=" + services,
	"--tls-cert-file=server.pem", "--tls-private-key-file=server.pem",
	"--client-ca-file=ca.pem", "--anonymous-auth=false", "--authorization-mode=RBAC",
	"--kubelet-client-certificate=kube-apiserver.pem", "--kubelet-client-key=kube-apiserver.pem",
	"--kubelet-certificate-authority=ca.pem", "--kubelet-preferred-address-types=InternalIP",
	"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
	"--service-account-key-file=accounts.pem", "--service-account-signing-key-file=accounts.pem",
	"--audit-policy-file=audit.yaml", "--audit-log-path=" + logDir + "/audit.log",
	"--audit-log-maxsize=10", "--audit-log-maxbackup=1",
	// Pod Security decides this for each namespace.
	"--allow-privileged",
	// No controller runs that would lift the taint of a new node.
	"--disable-admission-plugins=TaintNodesByCondition",
	"--etcd-compaction-interval=2m",
	"--endpoint-reconciler-type=master-count",
	"--enable-priority-and-fairness=false", "--profiling=false",
	"--runtime-config=resource.k8s.io/v1=false,certificates.k8s.io/v1=false,flowcontrol.apiserver.k8s.io/v1=false",
	// Both features wait for the watch cache to reach etcd's revision, which an etcd before 3.4.31 or 3.5.13 cannot be
	// asked to report. With the first, a watch that names no resource version would end in "Too large resource version".
	noDevices + ",WatchList=false,SizeBasedListCostEstimate=false",
}}

var controllerManager = daemon{program: "kube-controller-manager", env: infrequentGC, args: append([]string{
	"--kubeconfig=kube-controller-manager.kubeconfig", "--leader-elect=false",
	"--root-ca-file=ca.pem", "--service-account-private-key-file=accounts.pem",
	"--flex-volume-plugin-dir=" + runDir + "/flex",
	"--kube-api-qps=1000", "--kube-api-burst=2000",
	// A claim that lost a race with its volume waits for the next pass.
	"--pvclaimbinder-sync-period=1s",
	// An autoscaler first acts one period after it is made, and a deployment waits for that.
	"--horizontal-pod-autoscaler-sync-period=2s",
	"--controllers=" + strings.Join([]string{
		"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob", "horizontalpodautoscaling",
		"ttl-after-finished", "disruption", "endpoint", "endpointslice", "endpointslicemirroring",
		"namespace", "garbagecollector", "podgc", "resourcequota", "clusterrole-aggregation",
		"serviceaccount", "serviceaccount-token", "root-ca-cert-publisher",
		"persistentvolume-binder", "pvc-protection", "pv-protection", "ephemeral-volume",
	}, ","),
	// The API server streams no lists, so each would fail before an ordinary one was tried.
	noDevices + ",WatchListClient=false",
}, servingHealth...)}

var scheduler = daemon{program: "kube-scheduler", env: infrequentGC, args: append([]string{
	"--config=scheduler.yaml", noDevices,
	// A pod whose wake-up was missed would otherwise wait five minutes, longer than a deployment may take.
	"--pod-max-in-unschedulable-pods-duration=1s",
}, servingHealth...)}

var kubelet = daemon{program: "kubelet", env: infrequentGC, args: []string{
	"--config=kubelet.yaml", "--kubeconfig=kubelet.kubeconfig", "--node-ip=" + address,
	"--node-labels=" + cluster.HealthPortLabel + "=" + healthPort,
	// Nothing reads the statistics of hundreds of cgroups.
	"--housekeeping-interval=1m",
	noDevices,
}}

var kubeProxy = daemon{program: "kube-proxy", env: infrequentGC, args: []string{
	"--kubeconfig=kube-proxy.kubeconfig", "--proxy-mode=iptables", "--iptables-min-sync-period=250ms",
	"--iptables-localhost-nodeports=false", "--nodeport-addresses=primary",
	"--healthz-bind-address=127.0.0.1:10256",
	// Anything else would change a machine-wide setting, or need CAP_SYS_RESOURCE.
	"--oom-score-adj=0", "--conntrack-max-per-core=0",
	"--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
}}

var coreDNS = daemon{program: "coredns", args: []string{"-conf=Corefile"}}
