// Package node runs a whole Kubernetes cluster of one node from the upstream programs. It rearranges mounts,
// cgroups and the network around it, so it must run in an enclosure or a privileged container.
package node

// Programs lists what a node runs, by the names that package programs gives them.
func Programs() []string {
	return []string{
		"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "coredns",
		"containerd", "containerd-shim-runc-v2", "ctr", "runc", "catatonit",
		"ptp", "host-local", "loopback", "ip", "iptables", "iptables-save", "iptables-restore",
	}
}

// AuditLog is the API server's log of the administrator's mutations, one JSON event a line, relative to the node's directory.
const AuditLog = "log/node/audit.log"
