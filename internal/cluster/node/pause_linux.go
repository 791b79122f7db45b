package node

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	imagename "github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/shakedown/shakedown/internal/host/programs"
)

// importPause builds the image that holds a pod's namespaces open, since there is no registry to pull it from.
// Like Kubernetes' own, catatonit -P only sleeps and collects orphans.
func importPause(ctx context.Context) error {
	path := filepath.Join(binDir, "catatonit")
	if !programs.Static(path) {
		return errors.New("catatonit must be statically linked, since it runs in an empty image")
	}
	var archive bytes.Buffer
	if err := writePause(&archive, path); err != nil {
		return fmt.Errorf("build the pause image: %w", err)
	}
	cmd := exec.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "import", "-")
	cmd.Stdin = &archive
	return run(cmd)
}

func writePause(w io.Writer, path string) error {
	program, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	if err := files.WriteHeader(&tar.Header{Name: "pause", Mode: 0o755, Size: int64(len(program))}); err != nil {
		return err
	}
	if _, err := files.Write(program); err != nil {
		return err
	}
	if err := files.Close(); err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/pause", "-P"}, User: "65535:65535"},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer)); err != nil {
		return err
	}
	return tarball.Write(imagename.MustParseReference("shakedown.local/pause:1"), image, w)
}
