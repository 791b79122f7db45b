// Package cluster defines the interface through which a run gets a Kubernetes cluster.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/network"
)

// ErrForeign means that a cluster has the wanted name and another owner. It is neither used nor deleted.
var ErrForeign = errors.New("the cluster belongs to someone else")

// ErrNotFound means that there is no running cluster of that name.
var ErrNotFound = errors.New("no such cluster")

// HealthPortLabel is on a node whose scheduler, controllers, proxy and DNS are processes of their own.
// It names the node's port that answers for them.
const HealthPortLabel = "shakedown.dev/health-port"

// A Provider makes throwaway clusters for one installation, and touches no others. Every method is
// idempotent, finishes what a crashed call left half done, and checks its own result.
type Provider interface {
	// Name returns the value of --provider that selects this provider.
	Name() string
	// Arch is the architecture of its nodes, named as in GOARCH.
	Arch(ctx context.Context) (string, error)
	// Create returns a ready cluster, which outlives this process.
	Create(ctx context.Context, name string) (Cluster, error)
	// Find returns a running cluster, and never makes one.
	Find(ctx context.Context, name string) (Cluster, error)
	// Import loads the images that the cluster's node does not have yet.
	Import(ctx context.Context, name string, images []Image) error
	// Evict removes images from the node, with all that only they hold. The IDs of those that stay go on working.
	Evict(ctx context.Context, name string, images, staying []Image) error
	// Delete removes the cluster and all that it holds.
	Delete(ctx context.Context, name string) error
	// List names this installation's clusters, running or not.
	List(ctx context.Context) ([]string, error)
}

// A Cluster is a running cluster.
type Cluster struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	// Kubeconfig is the path of the administrator's kubeconfig, a file of mode 0600.
	Kubeconfig string `json:"kubeconfig"`
	// RoutesOut is whether pods can reach hosts outside the cluster at all.
	RoutesOut bool `json:"routes_out"`
	CNI       CNI  `json:"cni"`
}

// CNI holds the node's directories for network plugins, into which the rig installs its own.
type CNI = network.CNI

// An Image is what a provider imports, so that instrumented manifests can name it.
type Image = manifest.Image

// Names become directories, host names and container names, and k3d allows 32 characters.
var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?$`)

// CheckName refuses a name that some provider could not give to a cluster.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("cluster name %q: use 1 to 32 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}
