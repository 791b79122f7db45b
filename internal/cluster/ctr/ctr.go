// Package ctr loads images into a node's containerd, and verifies each against containerd's own listing.
package ctr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/cluster"
)

// A Node is the containerd of one Kubernetes node.
type Node struct {
	// Run runs ctr there, in the namespace k8s.io, and returns its standard output.
	Run func(ctx context.Context, args ...string) ([]byte, error)
	// Load imports one tarball. It may report success falsely.
	Load func(ctx context.Context, tarball string) error
	// IndexTimeout is how long a loaded image may take to become visible to the kubelet, which is asynchronous.
	IndexTimeout time.Duration
}

// Import loads the images that the node lacks, and checks each.
func (n Node) Import(ctx context.Context, images []cluster.Image) error {
	for _, image := range images {
		if err := n.importOne(ctx, image); err != nil {
			return fmt.Errorf("import %s: %w", image.Reference, err)
		}
	}
	return nil
}

// Evict removes images under both names that the runtime has for them, and waits until their layers are gone.
// An ID stays for as long as an image that is staying has it.
func (n Node) Evict(ctx context.Context, images, staying []cluster.Image) error {
	var names []string
	for _, image := range images {
		name, err := reference.ParseDockerRef(image.Reference)
		if err != nil {
			return err
		}
		names = append(names, name.String())
		if !slices.ContainsFunc(staying, func(other cluster.Image) bool { return other.ID == image.ID }) {
			names = append(names, image.ID)
		}
	}
	// ctr waits for the collection only at the last name, and accepts a name that is gone.
	if _, err := n.Run(ctx, append([]string{"images", "remove", "--sync"}, names...)...); err != nil {
		return fmt.Errorf("evict %d images: %w", len(images), err)
	}
	return nil
}

// A mismatch says how the node's image differs from the wanted one.
type mismatch string

func (m mismatch) Error() string { return string(m) }

const errNotIndexed = mismatch("the container runtime does not list its ID")

func (n Node) importOne(ctx context.Context, image cluster.Image) error {
	name, err := reference.ParseDockerRef(image.Reference)
	if err != nil {
		return err
	}
	err = n.check(ctx, name.String(), image.ID)
	if _, differs := errors.AsType[mismatch](err); !differs {
		return err
	}
	if err := n.Load(ctx, image.Tarball); err != nil {
		return err
	}
	deadline := time.Now().Add(n.IndexTimeout)
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := n.check(ctx, name.String(), image.ID)
		if errors.Is(err, errNotIndexed) && time.Now().Before(deadline) {
			return false, nil
		}
		return true, err
	})
}

func (n Node) check(ctx context.Context, name, id string) error {
	listing, err := n.Run(ctx, "images", "list", fmt.Sprintf("name==%q", name), fmt.Sprintf("name==%q", id))
	if err != nil {
		return err
	}
	targets := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		if columns := strings.Fields(line); len(columns) > 2 {
			targets[columns[0]] = columns[2]
		}
	}
	switch targets[name] {
	case "":
		return mismatch("the node has no image of that name")
	case targets[id]:
		return nil
	}
	// The same configuration may have come before in another manifest, with its layers packed differently.
	text, err := n.Run(ctx, "content", "get", targets[name])
	if err != nil {
		return err
	}
	var manifest struct {
		Config struct{ Digest string }
	}
	if err := json.Unmarshal(text, &manifest); err != nil {
		return fmt.Errorf("read its manifest: %w", err)
	}
	switch got := manifest.Config.Digest; {
	case got != id && got != "":
		return mismatch(fmt.Sprintf("want ID %s, got %s", id, got))
	case got == "" || targets[id] == "": // an index names no configuration, so only the ID's own entry can confirm it
		return errNotIndexed
	}
	return nil
}
