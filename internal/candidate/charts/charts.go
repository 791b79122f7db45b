// Package charts fetches published Helm charts, from HTTP repositories and OCI registries, into the machine's cache.
package charts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
)

const (
	maxChart, maxIndex = 16 << 20, 128 << 20
	timeout            = 2 * time.Minute
	chartLayer         = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// ErrWrong is wrapped where the request is at fault, and not the machine or the network.
var ErrWrong = errors.New("check its name, version and repository")

// Fetch returns a packed chart. A version is taken never to change, so one that is in the cache needs no network.
func Fetch(ctx context.Context, repository, chart, version string) ([]byte, error) {
	cache, err := programs.CacheDir()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	repository = strings.TrimSuffix(repository, "/")
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", repository, chart, version))
	return disk.Once(filepath.Join(cache, "charts", fmt.Sprintf("%x.tgz", key[:16])), func() ([]byte, error) {
		switch scheme, rest, _ := strings.Cut(repository, "://"); scheme {
		case "oci":
			// A tag cannot hold a plus.
			return fromRegistry(ctx, rest+"/"+chart+":"+strings.ReplaceAll(version, "+", "_"))
		case "http", "https":
			return fromRepository(ctx, repository, chart, version)
		}
		return nil, fmt.Errorf("only your own Helm knows the repository %q, which is no URL; %w", repository, ErrWrong)
	})
}

func fromRegistry(ctx context.Context, reference string) ([]byte, error) {
	tag, err := name.NewTag(reference)
	if err != nil {
		return nil, fmt.Errorf("%w; %w", err, ErrWrong)
	}
	artifact, err := remote.Image(tag, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if answer, ok := errors.AsType[*transport.Error](err); ok && answer.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("the registry has no %s; %w", reference, ErrWrong)
	} else if err != nil {
		return nil, err
	}
	layers, err := artifact.Layers()
	if err != nil {
		return nil, err
	}
	for _, layer := range layers {
		if kind, _ := layer.MediaType(); kind == chartLayer {
			// The library checks the layer against its digest.
			body, err := layer.Compressed()
			if err != nil {
				return nil, err
			}
			defer func() { _ = body.Close() }()
			return read(body, maxChart)
		}
	}
	return nil, fmt.Errorf("%s is not a chart; %w", reference, ErrWrong)
}

func fromRepository(ctx context.Context, repository, chart, version string) ([]byte, error) {
	base, err := url.Parse(repository + "/index.yaml")
	if err != nil {
		return nil, fmt.Errorf("the repository is not a URL; %w", ErrWrong)
	}
	text, err := get(ctx, base, maxIndex)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	if err := yaml.Unmarshal(text, &index); err != nil {
		return nil, fmt.Errorf("%s is not an index of charts; %w", base.Redacted(), ErrWrong)
	}
	for _, entry := range index.Entries[chart] {
		if strings.TrimPrefix(entry.Version, "v") != strings.TrimPrefix(version, "v") || len(entry.URLs) == 0 {
			continue
		}
		// Bitnami's index leads to its registry.
		if reference, isOCI := strings.CutPrefix(entry.URLs[0], "oci://"); isOCI {
			return fromRegistry(ctx, reference)
		}
		address, err := base.Parse(entry.URLs[0])
		if err != nil {
			return nil, err
		}
		packed, err := get(ctx, address, maxChart)
		if want := strings.TrimPrefix(entry.Digest, "sha256:"); err == nil && want != "" && want != fmt.Sprintf("%x", sha256.Sum256(packed)) {
			return nil, fmt.Errorf("%s does not have the digest that the index gives it", address.Redacted())
		}
		return packed, err
	}
	return nil, fmt.Errorf("the repository has no version %s; %w", version, ErrWrong)
}

func get(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	switch answer.StatusCode {
	case http.StatusOK:
		return read(answer.Body, limit)
	case http.StatusNotFound:
		return nil, fmt.Errorf("there is no %s; %w", address.Redacted(), ErrWrong)
	}
	return nil, fmt.Errorf("%s answers %s", address.Redacted(), answer.Status)
}

func read(body io.ReadCloser, limit int64) ([]byte, error) {
	return io.ReadAll(http.MaxBytesReader(nil, body, limit))
}
