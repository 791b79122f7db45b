package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// pull resolves a tag every time, since it may have moved. A digest that is in the cache needs no registry.
func pull(ctx context.Context, r Request, c cache) (Built, error) {
	ref, err := name.ParseReference(r.Image.Ref)
	if err != nil {
		return Built{}, r.failed("its ref is not an image reference")
	}
	key := func(digest string) []string { return []string{"ref", ref.Context().Name(), digest} }
	if built, ok := c.find(key(ref.Identifier())...); ok {
		return built, nil
	}

	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	puller, err := remote.NewPuller(
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: r.Arch}),
	)
	if err != nil {
		return Built{}, err
	}
	// Docker Hub does not count a HEAD against its rate limit.
	if head, err := puller.Head(ctx, ref); err == nil {
		if built, ok := c.find(key(head.Digest.String())...); ok {
			return built, nil
		}
	}
	top, err := puller.Get(ctx, ref)
	if err != nil {
		return Built{}, r.registryError(ref, err)
	}
	_, _ = fmt.Fprintf(r.Log, "shakedown: pulling %s@%s\n", ref.Context(), top.Digest)
	from, err := remoteSource(top, r.Arch)
	if err != nil {
		return Built{}, err
	}
	built, err := c.store(ctx, from)
	if err != nil {
		return Built{}, err
	}
	built.Digest = top.Digest.String()
	return built, c.record(built, key(built.Digest)...)
}

func remoteSource(top *remote.Descriptor, arch string) (source, error) {
	if top.MediaType.IsIndex() && !hasPlatform(top.Manifest, arch) {
		return source{}, malformedf("the registry has no variant for linux/%s", arch)
	}
	img, err := top.Image()
	if err != nil {
		return source{}, err
	}
	var from source
	if from.config, err = img.RawConfigFile(); err != nil {
		return source{}, err
	}
	layers, err := img.Layers()
	if err != nil {
		return source{}, err
	}
	for _, layer := range layers {
		from.layers = append(from.layers, layer.Uncompressed)
	}
	return from, nil
}

func hasPlatform(rawIndex []byte, arch string) bool {
	index, err := v1.ParseIndexManifest(bytes.NewReader(rawIndex))
	return err == nil && slices.ContainsFunc(index.Manifests, func(child v1.Descriptor) bool {
		return child.Platform == nil || child.Platform.OS == "linux" && child.Platform.Architecture == arch
	})
}

// registryError returns a finding only if the image does not exist. A denial may be due to this machine's credentials.
func (r Request) registryError(ref name.Reference, err error) error {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		switch answer.StatusCode {
		case http.StatusNotFound:
			return r.failed("the registry has no such image")
		case http.StatusUnauthorized, http.StatusForbidden:
			return fmt.Errorf("check the name, or run `docker login %s`: %w", ref.Context().RegistryStr(), err)
		}
	}
	return fmt.Errorf("resolve %s: %w", ref, err)
}
