package programs

import (
	"context"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// debian is a package of the machine's own distribution, unpacked and never installed. The distribution's
// release fixes its version: archives drop a revision once a security update replaces it.
type debian struct {
	name string
	// files maps a program's name to its file's name in the package, which may be a pattern.
	files map[string]string
	// split is set where the package's direct dependencies hold the rest of it, such as firmware or modules.
	split bool
}

func fromDebian(name string, files map[string]string) source {
	return debian{name: name, files: files}.source()
}

func (d debian) source() source {
	return source{
		label: d.name + " from the distribution's archive", dir: "deb-" + d.name, origin: "apt-get", debian: &d,
		obstacle: func() string {
			if _, err := exec.LookPath("apt-get"); err != nil {
				return "there is no apt-get"
			}
			return ""
		},
		install: "your distribution's equivalent of Debian's " + d.name + " package (Linux only)",
	}
}

func (d debian) fetch(ctx context.Context, cache, dir string) error {
	downloads := filepath.Join(dir, "downloads")
	if err := os.MkdirAll(downloads, 0o755); err != nil {
		return err
	}
	if d.download(ctx, downloads) != nil {
		// The system's package lists are empty or stale, and not ours to update.
		lists := filepath.Join(cache, "apt")
		if err := os.MkdirAll(filepath.Join(lists, "partial"), 0o755); err != nil {
			return err
		}
		private := []string{"-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + lists}
		// One unreachable source fails the update, and the others may still have the package.
		_, updateErr := aptGet(ctx, downloads, private, "update")
		if err := d.download(ctx, downloads, private...); err != nil {
			if updateErr != nil {
				return fmt.Errorf("%w, after %w", err, updateErr)
			}
			return err
		}
	}
	archives, err := os.ReadDir(downloads)
	if err != nil {
		return err
	}
	root := filepath.Join(dir, "root")
	for _, archive := range archives {
		if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "-x", filepath.Join(downloads, archive.Name()), root)); err != nil {
			return err
		}
	}
	for name, file := range d.files {
		if err := expose(root, file, filepath.Join(dir, "bin", name)); err != nil {
			return err
		}
	}
	return os.RemoveAll(downloads)
}

// download gets the package, and those of its libraries that the machine lacks.
func (d debian) download(ctx context.Context, dir string, options ...string) error {
	plan, err := aptGet(ctx, dir, options, "install", "--simulate", "--no-install-recommends", d.name)
	if err != nil {
		return err
	}
	args := []string{"download", d.name}
	for line := range strings.Lines(plan) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "Inst" && strings.HasPrefix(words[1], "lib") {
			args = append(args, words[1])
		}
	}
	if d.split {
		parts, err := d.parts(ctx, dir, options)
		if err != nil {
			return err
		}
		args = append(args, parts...)
	}
	_, err = aptGet(ctx, dir, options, args...)
	return err
}

// parts lists the direct dependencies other than libraries, whether or not the machine has them.
func (d debian) parts(ctx context.Context, dir string, options []string) (names []string, err error) {
	listing, err := apt(ctx, "apt-cache", dir, slices.Concat(options, []string{"depends", d.name}))
	for line := range strings.Lines(listing) {
		// A virtual package is shown in angle brackets.
		if name, found := strings.CutPrefix(strings.TrimSpace(line), "Depends: "); found && !strings.HasPrefix(name, "lib") && !strings.HasPrefix(name, "<") {
			names = append(names, name)
		}
	}
	return names, err
}

func aptGet(ctx context.Context, dir string, options []string, args ...string) (string, error) {
	return apt(ctx, "apt-get", dir, slices.Concat(options, args))
}

func apt(ctx context.Context, program, dir string, args []string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	return output(cmd)
}

// expose makes an unpacked program runnable as path: by a link, or by a script that names the libraries
// that came with it. A static program or a kernel is always a link, so that it can be copied into an image or booted.
func expose(root, file, path string) error {
	var target string
	for _, dir := range []string{"usr/bin", "usr/sbin", "bin", "sbin", "usr/lib/cni", "usr/libexec/cni", "boot"} {
		// The patterns are constants.
		if matches, _ := fs.Glob(os.DirFS(root), dir+"/"+file); target == "" && len(matches) > 0 {
			target = filepath.Join(root, matches[0])
		}
	}
	if target == "" {
		return fmt.Errorf("the package holds no %s", file)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	libraries := subdirs(root, "usr/lib/*-linux-gnu*", "lib/*-linux-gnu*")
	if libraries == "" || Static(target) || filepath.Dir(target) == filepath.Join(root, "boot") {
		return os.Symlink(target, path)
	}
	script := fmt.Sprintf("#!/bin/sh\nLD_LIBRARY_PATH=%s XTABLES_LIBDIR=%s exec %s \"$@\"\n",
		quote(libraries), quote(subdirs(root, "usr/lib/*/xtables")), quote(target))
	return os.WriteFile(path, []byte(script), 0o755)
}

// Static reports whether a file is a Linux program that needs no library, and so runs in an empty image.
func Static(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

// subdirs joins what the patterns match under root into a search path.
func subdirs(root string, patterns ...string) string {
	var found []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are constants
		found = append(found, matches...)
	}
	return strings.Join(found, ":")
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
