package image

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/shakedown/shakedown/internal/model/dockerfile"
	"github.com/shakedown/shakedown/internal/model/manifest"
)

func (r Request) readDockerfile() (path string, text []byte, err error) {
	if path, err = r.inCheckout("dockerfile", r.Image.Dockerfile); err == nil {
		text, err = os.ReadFile(path)
	}
	return path, text, err
}

// withOwnBases gives the engine the base images that the operator supplies or mirrors. They keep names of our own,
// and a copy of the Dockerfile asks for those, so that no tag of the user's changes.
func (r Request) withOwnBases(ctx context.Context, args []string, work string) ([]string, error) {
	path, text, err := r.readDockerfile()
	if err != nil {
		return nil, err
	}
	rebased := text
	for _, base := range dockerfile.Parse(text).Bases() {
		built, found, err := r.ownBase(ctx, base)
		if err != nil {
			return nil, err
		} else if !found {
			continue
		}
		if _, absent := docker(ctx, "image", "inspect", built.Reference); absent != nil {
			if _, err := docker(ctx, "image", "load", "--input", built.Tarball); err != nil {
				return nil, err
			}
		}
		rebased = dockerfile.Rebase(rebased, base, built.Reference)
	}
	if bytes.Equal(rebased, text) {
		return args, nil
	}
	copied := filepath.Join(work, "Dockerfile")
	if ignored, err := r.inCheckout("dockerfile", r.Image.Dockerfile+".dockerignore"); err == nil {
		if err := os.Symlink(ignored, copied+".dockerignore"); err != nil {
			return nil, err
		}
	}
	args[slices.Index(args, "--file="+path)] = "--file=" + copied
	return args, os.WriteFile(copied, rebased, 0o600)
}

func (r Request) ownBase(ctx context.Context, base string) (Built, bool, error) {
	ref, unreadable := name.ParseReference(base)
	repository, _ := manifest.Repository(base)
	if unreadable != nil {
		return Built{}, false, nil //nolint:nilerr // It holds a variable, which only the engine expands.
	}
	if mirror, _ := mirrored(ref, r.Sources.Mirrors); mirror != ref {
		built, err := Published(ctx, base, r.Arch, r.Sources, r.Log)
		return built, true, err
	}
	c, err := openCache(repository, r.Arch)
	if err != nil {
		return Built{}, false, err
	}
	return r.supplied(ctx, c, base)
}

// checkBases excuses a failed build whose base image is neither in the engine nor within this machine's reach.
func (r Request) checkBases(ctx context.Context) error {
	_, text, _ := r.readDockerfile() // it has been read before
	for _, base := range dockerfile.Parse(text).Bases() {
		ref, err := name.ParseReference(base)
		if _, own, _ := r.ownBase(ctx, base); own || err != nil {
			continue
		}
		if _, absent := docker(ctx, "image", "inspect", base); absent == nil {
			continue
		}
		if _, err := remote.Head(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); isUnreachable(err) {
			r.Repository, _ = manifest.Repository(base)
			return r.registryError(ref, err)
		}
	}
	return nil
}
