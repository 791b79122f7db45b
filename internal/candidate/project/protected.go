package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

const maxProtectedSize = 64 << 20

// checkPaths checks the paths that only a build reads.
func (l *loader) checkPaths(file *source) {
	for name, image := range l.Project.Images {
		at := strictyaml.At("images", name)
		exists := func(at strictyaml.Path, name string) {
			if _, err := l.files.Resolve(name); err != nil {
				file.fail(at, err)
			}
		}
		if image.Dockerfile != "" {
			exists(at.To("dockerfile"), image.Dockerfile)
			exists(at.To("context"), image.Context)
		}
		if strings.HasPrefix(image.Go, ".") || path.IsAbs(image.Go) { // anything else is an import path
			exists(at.To("go"), image.Go)
		}
		for i, input := range image.Inputs {
			exists(at.To("inputs").Item(i), input)
		}
	}
}

// loadProtected must follow the reading of every file that is parsed.
func (l *loader) loadProtected(file *source) {
	for i, pattern := range l.Project.Protected {
		at := strictyaml.At("protected").Item(i)
		matches, err := l.files.Glob(pattern)
		entries := 0
		for _, match := range matches {
			n, addErr := l.protect(match)
			entries, err = entries+n, errors.Join(err, addErr)
		}
		if err != nil {
			file.fail(at, err)
		} else if entries == 0 {
			file.report(at, "the pattern %q matches no file; check it against the files that git does not ignore", pattern)
		}
	}
}

// protect adds every file at or below a name to the contract, and returns how many entries it found.
func (l *loader) protect(name string) (int, error) {
	if info, err := os.Lstat(filepath.Join(l.files.Root, name)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return 1, l.protectSymlink(name)
	}
	entries, err := l.files.Files(name)
	for _, entry := range entries {
		switch {
		case entry.Mode&fs.ModeSymlink != 0:
			err = l.protectSymlink(entry.Name)
		case entry.Mode.IsRegular() && !l.covered[entry.Name]:
			var content []byte
			content, err = l.files.Read(entry.Name, maxProtectedSize)
			l.covered[entry.Name] = true
			l.protected = append(l.protected, contract.Regular(entry.Name, content, entry.Mode&0o100 != 0))
		}
		if err != nil {
			break
		}
	}
	return len(entries), err
}

// protectSymlink covers what a link leads to as well, or it could be changed from outside the protected paths.
func (l *loader) protectSymlink(name string) error {
	if l.covered[name] {
		return nil
	}
	l.covered[name] = true
	target, err := os.Readlink(filepath.Join(l.files.Root, name))
	if err != nil {
		return err
	}
	full, err := l.files.Resolve(name)
	if err != nil {
		return err
	}
	l.protected = append(l.protected, contract.Symlink(name, target+", which is "+l.files.Name(full)))
	_, err = l.protect(l.files.Name(full))
	return err
}

// protectShadows adds the files that would take a protected one's place, such as a GNUmakefile beside a Makefile.
func (l *loader) protectShadows(file *source) {
	looked := map[string]bool{}
	for _, protected := range slices.Clone(l.protected) {
		for _, shadow := range contract.ShadowsOf(protected.Name) {
			for dir := path.Dir(protected.Name); !looked[path.Join(dir, shadow.Pattern)]; {
				looked[path.Join(dir, shadow.Pattern)] = true
				if err := l.protectShadow(dir, shadow); err != nil {
					file.fail(strictyaml.At("protected"), err)
				}
				if shadow.Above {
					dir = path.Dir(dir)
				}
			}
		}
	}
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

func (l *loader) protectShadow(dir string, shadow contract.Shadow) error {
	matches, err := l.files.Glob(path.Join(globEscaper.Replace(dir), shadow.Pattern))
	first := len(l.protected)
	for _, name := range matches {
		if content, _ := l.files.Read(name, maxProtectedSize); shadow.Holding == nil || shadow.Holding.Match(content) {
			_, addErr := l.protect(name)
			err = errors.Join(err, addErr)
		}
	}
	for i := first; i < len(l.protected); i++ {
		l.protected[i].Shadows = true
	}
	return err
}

// Tests names the tests that the project's source holds, in order.
func (l *Loaded) Tests(ctx context.Context) (tests []string, _ error) {
	files, err := worktree.Open(ctx, l.Root)
	if err != nil {
		return nil, err
	}
	names, err := files.Glob("**/*")
	for _, name := range names {
		if contract.MayHoldTests(name) {
			content, _ := files.Read(name, maxProtectedSize) // what cannot be read holds no test that could run
			tests = append(tests, contract.TestsIn(name, content)...)
		}
	}
	slices.Sort(tests)
	return tests, err
}
