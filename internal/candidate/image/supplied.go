package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	distribution "github.com/distribution/reference"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// supplied looks for a published image among the operator's files. It goes by name and tag, since a file does not have
// the registry's digest.
func (r Request) supplied(ctx context.Context, c cache, reference string) (built Built, found bool, _ error) {
	dir := r.Sources.Supplied()
	if dir == "" {
		return built, false, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && !found && strings.HasSuffix(entry.Name(), ".tar") {
			if built, found, err = c.storeSupplied(ctx, filepath.Join(dir, entry.Name()), tagOf(reference)); err != nil {
				err = fmt.Errorf("%s: %w", entry.Name(), err)
			}
		}
	}
	if err != nil && ctx.Err() == nil {
		_, _ = fmt.Fprintf(r.Log, "shakedown: the supplied images in %s: %v\n", dir, err)
		return built, false, verdict.Finding{Code: verdict.ImageUnavailable, Check: r.Repository, Detail: "the operator's directory of images holds a file that is unreadable, or not for linux/" + r.Arch}
	}
	built.Origin = evidence.Supplied
	return built, found, err
}

// tagOf spells a reference out, without its digest.
func tagOf(reference string) string {
	tagged, _, _ := strings.Cut(reference, "@")
	if named, err := distribution.ParseDockerRef(tagged); err == nil {
		return named.String()
	}
	return reference
}

func (c cache) storeSupplied(ctx context.Context, name, tag string) (Built, bool, error) {
	file, err := os.Open(name)
	if err != nil {
		return Built{}, false, err
	}
	defer func() { _ = file.Close() }()
	a, err := indexArchive(file)
	if err != nil {
		return Built{}, false, err
	}
	entries, err := decode[[]dockerEntry](a, "manifest.json")
	i := slices.IndexFunc(entries, func(e dockerEntry) bool {
		return slices.ContainsFunc(e.RepoTags, func(written string) bool { return tagOf(written) == tag })
	})
	if i < 0 {
		return Built{}, false, err
	}
	from, err := a.source(entries[i])
	if err != nil {
		return Built{}, false, err
	}
	if built, ok := c.find("supplied", string(from.config)); ok {
		return built, true, nil
	}
	built, err := c.store(ctx, from)
	if err == nil {
		err = c.record(built, "supplied", string(from.config))
	}
	return built, true, err
}
