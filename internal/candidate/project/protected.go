package project

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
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

// A protector gathers the protected files.
type protector struct {
	files *worktree.Tree
	seen  map[string]bool
	found []contract.File
}

func (l *loader) protected(file *source) []contract.File {
	p := &protector{files: l.files, seen: map[string]bool{contract.LockFile: true}}
	for _, name := range l.parsed {
		p.seen[path.Clean(name)] = true
	}
	for i, pattern := range l.Project.Protected {
		at := strictyaml.At("protected").Item(i)
		matches, err := l.files.Glob(pattern)
		entries := 0
		for _, match := range matches {
			n, addErr := p.add(match)
			entries, err = entries+n, errors.Join(err, addErr)
		}
		if err != nil {
			file.fail(at, err)
		} else if entries == 0 {
			file.report(at, "the pattern %q matches no file; check it against the files that git does not ignore", pattern)
		}
	}
	return p.found
}

// add protects every file at or below a name, and returns how many entries it found.
func (p *protector) add(name string) (int, error) {
	if info, err := os.Lstat(filepath.Join(p.files.Root, name)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return 1, p.addSymlink(name)
	}
	entries, err := p.files.Files(name)
	for _, entry := range entries {
		switch {
		case entry.Mode&fs.ModeSymlink != 0:
			err = p.addSymlink(entry.Name)
		case entry.Mode.IsRegular() && !p.seen[entry.Name]:
			var content []byte
			content, err = p.files.Read(entry.Name, maxProtectedSize)
			p.seen[entry.Name] = true
			p.found = append(p.found, contract.Regular(entry.Name, content, entry.Mode&0o100 != 0))
		}
		if err != nil {
			break
		}
	}
	return len(entries), err
}

// addSymlink protects what a link leads to as well, or it could be changed from outside the protected paths.
func (p *protector) addSymlink(name string) error {
	if p.seen[name] {
		return nil
	}
	p.seen[name] = true
	target, err := os.Readlink(filepath.Join(p.files.Root, name))
	if err != nil {
		return err
	}
	full, err := p.files.Resolve(name)
	if err != nil {
		return err
	}
	p.found = append(p.found, contract.Symlink(name, target+", which is "+p.files.Name(full)))
	_, err = p.add(p.files.Name(full))
	return err
}
