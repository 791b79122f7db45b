package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemPaths is an allow-list rather than all of / read-only, since a read-only mount does not stop
// a connection to a socket, such as Docker's.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store",
	"/var/lib/apt", "/var/lib/dpkg", "/var/lib/ca-certificates", "/sys/devices/system/cpu", "/sys/fs/cgroup",
}

// A mount shows a path of the host in the sandbox. With no source, it hides what is at its target.
type mount struct {
	source, target string
	writable       bool
}

// mounts lists all that a confined command sees, parents first.
func (s *Sandbox) mounts(p directories, readOnly bool) []mount {
	var shown []string
	if s.Image() == "" {
		shown = slices.Concat(systemPaths, s.host.toolchains())
	}
	for _, name := range certificateVariables {
		shown = append(shown, filepath.SplitList(os.Getenv(name))...)
	}
	in, private := sandboxDirectories, slices.Concat(s.host.homes, []string{filepath.Join(s.host.cache, "sandbox")})
	mounts := slices.Concat(
		// This comes first, since a toolchain may lie under /tmp.
		[]mount{{p.tmp, in.tmp, true}},
		view(append(withoutParents(shown, append(private, "/tmp", "/run", "/var")), s.config.ReadOnly...), private, s.config.Hidden),
		[]mount{{p.checkout, in.checkout, !readOnly}, {p.home, in.home, true}, {p.cache, in.cache, true}, {p.files, in.files, false}},
	)
	// A hook or a setting planted in .git would run with the harness's next git command.
	git := filepath.Join(p.checkout, ".git")
	if info, err := os.Lstat(git); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
		mounts = append(mounts, mount{git, filepath.Join(in.checkout, ".git"), false})
	}
	if p.outbox != "" {
		mounts = append(mounts, mount{p.outbox, in.outbox, true})
	}
	if p.modules != "" {
		mounts = append(mounts, mount{p.modules, in.modules, false})
	}
	return mounts
}

// view mounts paths read-only. A private directory is masked wherever a mounted path
// contains it, but paths inside it may still be mounted. Nothing inside a hidden directory is mounted.
func view(shown, private, hidden []string) (mounts []mount) {
	private, hidden = resolveAll(private), resolveAll(hidden)
	covered := slices.Concat(private, hidden)
	slices.Sort(covered)
	var bound, masks []string
	for _, path := range slices.Compact(slices.Sorted(slices.Values(shown))) {
		source, err := filepath.EvalSymlinks(path)
		if err != nil || !filepath.IsAbs(path) || withinAny(source, hidden) {
			continue
		}
		if withinAny(path, bound) && !withinAny(path, masks) {
			continue
		}
		mounts = append(mounts, mount{source: source, target: path})
		bound = append(bound, path)
		for _, secret := range slices.Compact(slices.Clone(covered)) {
			if rest, ok := strings.CutPrefix(secret, source+"/"); ok {
				mask := filepath.Join(path, rest)
				masks = append(masks, mask)
				if info, err := os.Stat(secret); err == nil && !info.IsDir() {
					mounts = append(mounts, mount{source: os.DevNull, target: mask})
				} else {
					mounts = append(mounts, mount{target: mask})
				}
			}
		}
	}
	return mounts
}

// withoutParents drops each path that equals or contains one of the directories, since PATH may name the home
// itself. System paths stay, and view masks the private directories inside them.
func withoutParents(paths, dirs []string) []string {
	dirs = resolveAll(dirs)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		source, err := filepath.EvalSymlinks(path)
		return err != nil || !slices.Contains(systemPaths, path) &&
			slices.ContainsFunc(dirs, func(dir string) bool { return within(dir, source) })
	})
}

// resolveAll follows links, and leaves out what does not exist.
func resolveAll(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil {
			if target, err := filepath.EvalSymlinks(absolute); err == nil {
				resolved = append(resolved, target)
			}
		}
	}
	return resolved
}

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}
