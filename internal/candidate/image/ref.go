package image

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// pull resolves a tag every time, since it may have moved. A digest that is in the cache needs no registry.
func pull(ctx context.Context, r Request, c cache) (Built, error) {
	ref, err := name.ParseReference(r.Image.Ref)
	if err != nil {
		return Built{}, r.failed("its ref is not an image reference")
	}
	if built, found, err := r.supplied(ctx, c, r.Image.Ref); found || err != nil {
		return built, err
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
	from, err := mirrored(ref, r.Sources.Mirrors)
	if err != nil {
		return Built{}, err
	}
	// Docker Hub does not count a HEAD against its rate limit.
	if head, err := puller.Head(ctx, from); isUnreachable(err) {
		return Built{}, r.registryError(from, err)
	} else if err == nil {
		if built, ok := c.find(key(head.Digest.String())...); ok {
			return built, nil
		}
	}
	top, err := puller.Get(ctx, from)
	if err != nil {
		return Built{}, r.registryError(from, err)
	}
	_, _ = fmt.Fprintf(r.Log, "shakedown: pulling %s@%s\n", ref.Context(), top.Digest)
	layers, err := remoteSource(top, r.Arch)
	if err != nil {
		return Built{}, err
	}
	built, err := c.store(ctx, layers)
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

// mirrored returns where the operator's mirror has an image.
func mirrored(ref name.Reference, mirrors map[string]string) (name.Reference, error) {
	for host, mirror := range mirrors {
		if registry, _ := name.NewRegistry(host); registry.Name() == ref.Context().RegistryStr() {
			return name.ParseReference(path.Join(mirror, ref.Context().RepositoryStr()) + strings.TrimPrefix(ref.Name(), ref.Context().Name()))
		}
	}
	return ref, nil
}

func isUnreachable(err error) bool {
	_, noConnection := errors.AsType[*net.OpError](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return noConnection || distrusted
}

// registryError blames the candidate only if the image does not exist. What a retry could mend stays a plain error.
func (r Request) registryError(ref name.Reference, err error) error {
	unavailable := func(why string) error {
		_, _ = fmt.Fprintf(r.Log, "shakedown: image %s: %v\n", r.Repository, err)
		return verdict.Finding{Code: verdict.ImageUnavailable, Check: r.Repository, Detail: why}
	}
	answer, answered := errors.AsType[*transport.Error](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknown := errors.AsType[*net.DNSError](err)
	switch {
	case answered && answer.StatusCode == http.StatusNotFound && ref.String() != r.Image.Ref:
		return unavailable("the operator's mirror has no such image")
	case answered && answer.StatusCode == http.StatusNotFound:
		return r.failed("the registry has no such image")
	case answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return unavailable("the registry denies access; check the name, or run `docker login`")
	case distrusted:
		return unavailable("this machine does not trust the registry's certificate; add its authority, or set SSL_CERT_FILE")
	case unknown:
		return unavailable("the registry's name does not resolve; behind a proxy, set HTTPS_PROXY")
	case isUnreachable(err):
		return unavailable("there is no connection to the registry; behind a proxy, set HTTPS_PROXY")
	}
	return fmt.Errorf("resolve %s: %w", ref, err)
}
