package programs

import "context"

// A source is a package that holds programs.
type source struct {
	// label names the package and where it comes from, and dir is its directory in the cache.
	label, dir string
	// origin names the package manager whose packages share an index, and so a lock.
	origin string
	// It is either some packages of conda-forge, or one of Debian.
	pins   []pin
	debian *debian
	// obstacle says why it cannot be fetched on this machine, if it cannot.
	obstacle func() string
	// install tells a person how to get the package where it cannot be fetched.
	install string
}

const (
	// KubernetesVersion is that of both providers' clusters.
	KubernetesVersion = "1.34.3"
	kubernetesRemedy  = "Kubernetes " + KubernetesVersion + " from https://kubernetes.io/releases/download/"
)

var (
	kubernetes = fromConda("kubernetes-server", KubernetesVersion, kubernetesRemedy, "kubernetes-node-"+KubernetesVersion)
	containerd = fromDebian("containerd", map[string]string{
		"containerd": "containerd", "containerd-shim-runc-v2": "containerd-shim-runc-v2", "ctr": "ctr",
	})
	cni      = fromDebian("containernetworking-plugins", map[string]string{"ptp": "ptp", "host-local": "host-local", "loopback": "loopback"})
	iptables = fromDebian("iptables", map[string]string{
		"iptables": "iptables-nft", "iptables-save": "iptables-nft-save", "iptables-restore": "iptables-nft-restore",
	})
	docker     = fromDebian("docker.io", map[string]string{"dockerd": "dockerd", "docker": "docker"})
	postgresql = server("postgresql", "18.6", "PostgreSQL 15 or later",
		"cyrus-sasl-2.1.28-hac629b4_1", "keyutils-1.6.3-h7cc23a3_1", "krb5-1.22.2-hbc21106_2", "libiconv-1.18-h0cb94f2_3", "liblzma-5.8.3-hb03c661_1",
		"libpq-18.6-h3883810_3", "liburing-2.14-hb700be7_0", "libxml2-16-2.15.4-hf3af7cc_1", "lz4-c-1.10.0-hee9eb32_2", "openldap-2.6.13-hbde042b_0")
)

// catalog lists every program by the name it is run by.
var catalog = map[string]source{
	"temporal":       fromConda("temporalio-cli", "1.7.0", "the Temporal CLI 1.7.0 or later (brew install temporal)"),
	"cosign":         fromConda("cosign", "3.0.4", "cosign 3.0.4 (brew install cosign)"),
	"golangci-lint":  fromConda("golangci-lint", "2.12.2", "golangci-lint 2.12.2 (brew install golangci-lint)"),
	"actionlint":     fromConda("actionlint", "1.7.12", "actionlint 1.7.12 (brew install actionlint)"),
	"docker-compose": fromConda("docker-compose", "5.5.1", "Docker Compose 5.5.1 (brew install docker-compose)"),
	"bwrap":          fromConda("bubblewrap", "0.11.1", "your distribution's bubblewrap package (Linux only)", "libcap-2.77"),
	"coredns":        fromConda("coredns", "1.8.4", "CoreDNS 1.8.4 or later from https://github.com/coredns/coredns/releases"),
	"runc":           fromConda("runc", "1.4.1", "your distribution's runc package (Linux only)", "libseccomp-2.6.0"),
	"kubectl":        fromConda("kubernetes-client", KubernetesVersion, kubernetesRemedy),

	"kube-apiserver":          kubernetes,
	"kube-controller-manager": kubernetes,
	"kube-scheduler":          kubernetes,
	"kube-proxy":              kubernetes,
	"kubelet":                 kubernetes,

	"containerd":              containerd,
	"containerd-shim-runc-v2": containerd,
	"ctr":                     containerd,
	"ptp":                     cni,
	"host-local":              cni,
	"loopback":                cni,
	"iptables":                iptables,
	"iptables-save":           iptables,
	"iptables-restore":        iptables,
	"dockerd":                 docker,
	"etcd":                    fromDebian("etcd-server", map[string]string{"etcd": "etcd"}),
	"ip":                      fromDebian("iproute2", map[string]string{"ip": "ip"}),
	"busybox":                 fromDebian("busybox-static", map[string]string{"busybox": "busybox"}),
	"catatonit":               fromDebian("catatonit", map[string]string{"catatonit": "catatonit"}),
	"tini-static":             fromDebian("tini", map[string]string{"tini-static": "tini-static"}),

	// Only tests run these.
	"postgres": postgresql,
	"initdb":   postgresql,
	"mysqld": server("mysql-server", "9.6.0", "MySQL 8 or later",
		"libabseil-20260107.1-cxx17_h7b12aa8_0", "libprotobuf-6.33.5-h538a264_2", "lz4-c-1.10.0-hee9eb32_2", "mysql-common-9.6.0-ha2d1da1_0"),
	"redis-server": server("redis-server", "8.8.0", "Redis 7 or later", "libjemalloc-5.3.1-hecca717_0"),
	"node": server("nodejs", "26.10.0", "Node.js 18 or later",
		"c-ares-1.34.8-hebe6cf0_2", "libabseil-20260526.0-cxx17_h0dc7533_3", "libbrotlicommon-1.2.1-h39a168f_0", "libbrotlidec-1.2.1-ha411449_0",
		"libbrotlienc-1.2.1-h018ffa1_0", "libnghttp2-1.68.1-h74cf4be_1", "libsqlite-3.54.1-h13e7031_0", "libuv-1.52.1-h280c20c_1"),
	"docker":             docker,
	"crun":               fromConda("crun", "1.27", "your distribution's crun package (Linux only)", "libcap-2.77", "libseccomp-2.6.0", "yajl-2.1.0"),
	"python3":            server("python", "3.12.11", "Python 3.9 or later"),
	"ssh-keygen":         fromDebian("openssh-client", map[string]string{"ssh-keygen": "ssh-keygen"}),
	"debootstrap":        fromDebian("debootstrap", map[string]string{"debootstrap": "debootstrap"}),
	"nats-server":        fromDebian("nats-server", map[string]string{"nats-server": "nats-server"}),
	"qemu-system-x86_64": debian{name: "qemu-system-x86", files: map[string]string{"qemu-system-x86_64": "qemu-system-x86_64"}, split: true}.source(),
	"vmlinuz":            debian{name: "linux-image-amd64", files: map[string]string{"vmlinuz": "vmlinuz-*"}, split: true}.source(),
}

// fetch fills dir, which is empty, so that it has a bin directory.
func (s source) fetch(ctx context.Context, cache, dir string) error {
	if s.debian != nil {
		return s.debian.fetch(ctx, cache, dir)
	}
	var all []pin
	for _, known := range catalog {
		all = append(all, known.pins...)
	}
	return fetchConda(ctx, cache, dir, s.pins, all)
}

// server is a program that only tests run. Its libraries come in builds that do not mix, so each is pinned exactly,
// which ties it to Linux on amd64.
func server(name, version, install string, libraries ...pin) source {
	return fromConda(name, version, install, append(libraries, "libgcc-16.2.0-ha9f2e26_7", "libstdcxx-16.2.0-h934c35e_7",
		"icu-78.3-py310h44b86e0_2", "libzlib-1.3.2-h25fd6f3_3", "openssl-3.6.5-h781a0a9_0", "zstd-1.5.7-hb78ec9c_7")...)
}
