package k3dtest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/enclosure"
	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/cluster/node"
	"github.com/shakedown/shakedown/internal/rig"
)

// In the node image, the test binary is the entrypoint, and the node's programs have a directory to themselves.
const (
	entrypoint = "/upstream-node"
	programDir = "/programs"
)

// initNode takes over a process that is the entrypoint of the node image, which doubles as the tools image.
func initNode() {
	if os.Args[0] != entrypoint {
		return
	}
	for os.Args[1] == "noop" {
		time.Sleep(time.Hour)
	}
	log.Fatal(runNode(os.Args[1:]))
}

// runNode does what k3d expects of k3s, around the native provider's node.
func runNode(args []string) error {
	const manifest = "/var/lib/rancher/k3s/server/manifests/coredns.yaml"
	err := errors.Join(
		syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, ""),
		// Docker's /run is noexec.
		enclosure.Tmpfs("/run"),
		// k3d rewrites this file after the start. Nothing reads it here.
		os.MkdirAll(filepath.Dir(manifest), 0o755),
		os.WriteFile(manifest, []byte("kind: ConfigMap\ndata: {}\n"), 0o600),
		os.WriteFile(filepath.Join(filepath.Dir(manifest), "local-storage.yaml"), []byte("  helperPod.yaml: |-\n    - image: \""+helperImage+"\"\n"), 0o600),
		os.MkdirAll(filepath.Dir(k3d.CNI.Config), 0o755),
	)
	if err := os.Symlink(node.CNI.Config, k3d.CNI.Config); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err != nil {
		return err
	}
	config := node.Config{
		Dir: "/var/lib/node",
		// The runtime finds the rig's plugin where k3s would.
		Programs:   map[string]string{filepath.Base(rig.Helper): k3d.CNI.Bin + rig.Helper},
		Kubeconfig: os.Getenv("K3S_KUBECONFIG_OUTPUT"),
		Server:     "https://" + node.APIAddress,
	}
	for _, name := range node.Programs() {
		config.Programs[name] = filepath.Join(programDir, name)
	}
	if i := slices.Index(args, "--tls-san"); i >= 0 {
		config.Server = "https://" + args[i+1] + ":6443"
	}
	return node.Run(context.Background(), config, func() error {
		_, err := fmt.Println("k3s is up and running\nCluster dns configmap has been set successfully")
		return err
	})
}
