package node

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/cluster/enclosure"
)

// underOverlays lists the file systems that are known to hold an overlay's writable layer.
var underOverlays = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC}

// Snapshotter names the way in which containerd keeps the layers of the node in dir. Where no overlay can be mounted,
// as on a container's own root, it copies the image for each container.
func Snapshotter(dir string) string {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) == nil && slices.Contains(underOverlays, uint32(fs.Type)) {
		return "overlayfs"
	}
	return "native"
}

// mountLayers puts images and containers' files on the disk. On tmpfs they would take the machine's memory, and the
// latter would count towards the container's limit.
func (n *node) mountLayers() error {
	return errors.Join(
		enclosure.BindDir(filepath.Join(n.Dir, "content"), "/var/lib/containerd/io.containerd.content.v1.content"),
		enclosure.BindDir(filepath.Join(n.Dir, "layers"), "/var/lib/containerd/io.containerd.snapshotter.v1."+Snapshotter(n.Dir)+"/snapshots"),
	)
}

func (n *node) configureSnapshotter() error {
	path := filepath.Join(runDir, "containerd.toml")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, bytes.ReplaceAll(text, []byte("$SNAPSHOTTER"), []byte(Snapshotter(n.Dir))), 0o644)
}
