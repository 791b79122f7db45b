//go:build !linux

package native

import (
	"context"
	"errors"

	"github.com/shakedown/shakedown/internal/cluster"
)

var errNotLinux = errors.New("the native provider needs Linux; start Docker and use --provider k3d")

// Init does nothing here.
func Init() {}

// Available says why the provider cannot be used.
func Available() error { return errNotLinux }

// Create implements cluster.Provider.
func (*Provider) Create(context.Context, string) (cluster.Cluster, error) {
	return cluster.Cluster{}, errNotLinux
}

// Find implements cluster.Provider.
func (*Provider) Find(context.Context, string) (cluster.Cluster, error) {
	return cluster.Cluster{}, cluster.ErrNotFound
}

// Import implements cluster.Provider.
func (*Provider) Import(context.Context, string, []cluster.Image) error { return errNotLinux }

// Evict implements cluster.Provider.
func (*Provider) Evict(_ context.Context, _ string, _, _ []cluster.Image) error { return errNotLinux }

// Delete implements cluster.Provider.
func (*Provider) Delete(context.Context, string) error { return nil }

// List implements cluster.Provider.
func (*Provider) List(context.Context) ([]string, error) { return nil, nil }
