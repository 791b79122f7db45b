package git

import (
	"context"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// RefuseSubmodules returns a finding if the checkout needs a submodule. Submodules are never fetched: their URLs come
// from the commit, and git would follow them with the worker's credentials. One with `update = none` is allowed, since
// `git clone --recurse-submodules` leaves it empty too.
func RefuseSubmodules(ctx context.Context, checkout string) error {
	links, err := gitlinks(ctx, checkout)
	if err != nil || len(links) == 0 {
		return err
	}
	unwanted := neverUpdated(ctx, checkout)
	for _, link := range links {
		if _, path, _ := strings.Cut(link, "\t"); !slices.Contains(unwanted, path) {
			return verdict.Found(verdict.SubmoduleRefused, "%.200q is a git submodule, whose files a run does not fetch", path)
		}
	}
	return nil
}

// gitlinks lists the index's entries for submodules, in the form that `update-index --index-info` reads.
func gitlinks(ctx context.Context, dir string) ([]string, error) {
	entries, err := in(dir).run(ctx, "ls-files", "-z", "--stage")
	return slices.DeleteFunc(strings.Split(entries, "\x00"), func(entry string) bool { return !strings.HasPrefix(entry, "160000 ") }), err
}

// neverUpdated lists the paths of the submodules that have `update = none`.
func neverUpdated(ctx context.Context, checkout string) (paths []string) {
	// If .gitmodules is missing or malformed, no submodule is exempt.
	listed, _ := in(checkout).run(ctx, "config", "-z", "--no-includes", "--blob", "HEAD:.gitmodules", "--list")
	settings := map[string]string{}
	for entry := range strings.SplitSeq(listed, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	for key, value := range settings {
		if submodule, found := strings.CutSuffix(key, ".update"); found && value == "none" {
			paths = append(paths, settings[submodule+".path"])
		}
	}
	return paths
}
