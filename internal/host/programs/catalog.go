package programs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// A source is a package that holds programs.
type source struct {
	// label names the package and where it comes from, and dir is its directory in the cache.
	label, dir string
	// fetch fills dir, which is empty, so that it has a bin directory. It needs the program that fetcher names.
	fetch   func(ctx context.Context, cache, dir string) error
	fetcher string
	// install tells a person how to get the package where it cannot be fetched.
	install string
}

const (
	kubernetesVersion = "1.34.3"
	kubernetesRemedy  = "Kubernetes " + kubernetesVersion + " from https://kubernetes.io/releases/download/"
)

var (
	kubernetes = fromConda("kubernetes-server", kubernetesVersion, kubernetesRemedy)
	containerd = fromDebian("containerd", map[string]string{
		"containerd": "containerd", "containerd-shim-runc-v2": "containerd-shim-runc-v2", "ctr": "ctr",
	})
	cni      = fromDebian("containernetworking-plugins", map[string]string{"ptp": "ptp", "host-local": "host-local", "loopback": "loopback"})
	iptables = fromDebian("iptables", map[string]string{
		"iptables": "iptables-nft", "iptables-save": "iptables-nft-save", "iptables-restore": "iptables-nft-restore",
	})
	docker     = fromDebian("docker.io", map[string]string{"dockerd": "dockerd"})
	postgresql = fromConda("postgresql", "18.6", "PostgreSQL 15 or later")
)

// catalog lists every program by the name it is run by.
var catalog = map[string]source{
	"temporal":       fromConda("temporalio-cli", "1.7.0", "the Temporal CLI 1.7.0 or later (brew install temporal)"),
	"helm":           fromConda("kubernetes-helm", "4.2.0", "Helm 4.2.0 (brew install helm)"),
	"cosign":         fromConda("cosign", "3.0.4", "cosign 3.0.4 (brew install cosign)"),
	"golangci-lint":  fromConda("golangci-lint", "2.12.2", "golangci-lint 2.12.2 (brew install golangci-lint)"),
	"actionlint":     fromConda("actionlint", "1.7.12", "actionlint 1.7.12 (brew install actionlint)"),
	"docker-compose": fromConda("docker-compose", "5.5.1", "Docker Compose 5.5.1 (brew install docker-compose)"),
	"bwrap":          fromConda("bubblewrap", "0.11.1", "your distribution's bubblewrap package (Linux only)"),
	"coredns":        fromConda("coredns", "1.8.4", "CoreDNS 1.8.4 or later from https://github.com/coredns/coredns/releases"),
	"runc":           fromConda("runc", "1.4.1", "your distribution's runc package (Linux only)"),
	"kubectl":        fromConda("kubernetes-client", kubernetesVersion, kubernetesRemedy),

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
	"postgres":           postgresql,
	"initdb":             postgresql,
	"mysqld":             fromConda("mysql-server", "9.6.0", "MySQL 8 or later"),
	"redis-server":       fromConda("redis-server", "8.8.0", "Redis 7 or later"),
	"node":               fromConda("nodejs", "26.10.0", "Node.js 18 or later"),
	"nats-server":        fromDebian("nats-server", map[string]string{"nats-server": "nats-server"}),
	"qemu-system-x86_64": debian{name: "qemu-system-x86", files: map[string]string{"qemu-system-x86_64": "qemu-system-x86_64"}, split: true}.source(),
	"vmlinuz":            debian{name: "linux-image-amd64", files: map[string]string{"vmlinuz": "vmlinuz-*"}, split: true}.source(),
}

// fromConda is a conda-forge package at an exact version.
func fromConda(name, version, install string) source {
	fetch := func(ctx context.Context, cache, dir string) error {
		cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet",
			"--root-prefix", filepath.Join(cache, "micromamba"), "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", name+"=="+version)
		// Otherwise micromamba lists the directory among the user's own environments.
		cmd.Env = append(os.Environ(), "MAMBA_REGISTER_ENVS=false")
		_, err := output(cmd)
		return err
	}
	return source{label: name + " " + version + " from conda-forge", dir: name + "-" + version, fetch: fetch, fetcher: "micromamba", install: install}
}
