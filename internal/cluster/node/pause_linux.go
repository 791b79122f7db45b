package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	imagename "github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/shakedown/shakedown/internal/cluster/ctr"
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
	image, err := ctr.Scratch(v1.Config{Entrypoint: []string{"/pause", "-P"}, User: "65535:65535"}, path, "pause")
	if err == nil {
		err = tarball.Write(imagename.MustParseReference("shakedown.local/pause:1"), image, &archive)
	}
	if err != nil {
		return fmt.Errorf("build the pause image: %w", err)
	}
	cmd := exec.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "import", "-")
	cmd.Stdin = &archive
	return run(cmd)
}
