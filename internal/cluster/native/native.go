// Package native is the cluster provider for Linux machines with root and no Docker. It runs the upstream
// Kubernetes programs in private namespaces, with no route out.
package native

import (
	"context"
	"io"
	"runtime"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/node"
)

// A Provider keeps each cluster in a subdirectory of its own.
type Provider struct {
	dir      string
	progress io.Writer
}

var _ cluster.Provider = (*Provider)(nil)

// New returns the provider whose clusters live in dir. It names the programs it fetches on progress, which
// may be nil. The program must call Init.
func New(dir string, progress io.Writer) *Provider {
	return &Provider{dir: dir, progress: progress}
}

// Name implements cluster.Provider.
func (*Provider) Name() string { return "native" }

// Programs lists what Create needs from package programs.
func Programs() []string { return node.Programs() }

// Arch implements cluster.Provider.
func (*Provider) Arch(context.Context) (string, error) { return runtime.GOARCH, nil }
