package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

// nobody is the user that runs commands when the harness is root. Root with no capabilities would still own /etc/shadow.
const nobody = 65534

// directories holds the paths that one command uses, as seen from either inside or outside the sandbox.
type directories struct {
	checkout, cache, outbox, modules string
	// scratch holds home, tmp and files, and lasts as long as the command.
	scratch, home, tmp, files string
}

// sandboxDirectories never change, because paths are part of the keys of Go's build and test caches.
var sandboxDirectories = directories{
	checkout: "/checkout", cache: "/sandbox/cache", outbox: "/sandbox/outbox", modules: "/sandbox/modules",
	home: "/sandbox/home", tmp: "/tmp", files: "/sandbox/files",
}

// prepare makes a command's directories on the host.
func (s *Sandbox) prepare(c Command) (p directories, err error) {
	p = directories{modules: s.host.modules, cache: s.cacheFor(c)}
	if p.checkout, err = filepath.Abs(c.Checkout); err != nil {
		return p, err
	}
	if c.Outbox != "" {
		if p.outbox, err = filepath.Abs(c.Outbox); err != nil {
			return p, err
		}
	}
	if err := os.MkdirAll(p.cache, 0o700); err != nil {
		return p, err
	}
	if p.scratch, err = os.MkdirTemp(cmp.Or(s.engine, &engine{}).scratch, "shakedown-"); err != nil {
		return p, err
	}
	p.home, p.tmp, p.files = filepath.Join(p.scratch, "home"), filepath.Join(p.scratch, "tmp"), filepath.Join(p.scratch, "files")
	errs := []error{
		os.Mkdir(p.home, 0o700), os.Mkdir(p.tmp, 0o700), os.Mkdir(p.files, 0o700),
		// The repository may belong to another user than the command's, which git would refuse.
		os.WriteFile(filepath.Join(p.home, ".gitconfig"), []byte("[safe]\n\tdirectory = *\n"), 0o600),
	}
	for name, content := range c.Files {
		errs = append(errs, os.WriteFile(filepath.Join(p.files, filepath.Base(name)), content, 0o600))
	}
	if err := errors.Join(errs...); err != nil {
		removeTree(p.scratch)
		return p, err
	}
	return p, nil
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9-]+`)

// cacheFor gives each project and each isolation its own cache, since their files differ in owner and in trust.
func (s *Sandbox) cacheFor(c Command) string {
	name := "compiler"
	if !c.CompilerOnly {
		sum := sha256.Sum256([]byte(s.config.Project))
		name = fmt.Sprintf("project-%.40s-%x", unsafeInName.ReplaceAllString(s.config.Project, "_"), sum[:8])
	}
	return filepath.Join(s.host.cache, "sandbox", string(s.Isolation()), name)
}

// chownToNobody gives the directories to the user nobody. The top of the checkout and .git stay root's, so that
// the harness's own git still accepts the repository.
func (p directories) chownToNobody() error {
	errs := []error{
		chownContents(p.scratch), chownContents(p.checkout),
		os.Chown(p.checkout, -1, nobody), os.Chmod(p.checkout, 0o775|fs.ModeSticky),
		os.Chown(p.cache, nobody, nobody),
	}
	if p.outbox != "" {
		errs = append(errs, os.Chown(p.outbox, nobody, nobody))
	}
	return errors.Join(errs...)
}

// chownContents works through os.Root, so that a symbolic link left by a command cannot lead it out of dir.
func chownContents(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == ".":
			return err
		case err != nil:
			return nil //nolint:nilerr // What root cannot walk was made by an earlier command, and is nobody's already.
		case path == ".git" && entry.IsDir():
			return fs.SkipDir
		case path == ".git":
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil //nolint:nilerr // A command that is still running has removed it.
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid == nobody {
			return nil
		}
		return root.Lchown(path, nobody, nobody)
	})
}

// removeTree also removes directories that a command left without write permission.
func removeTree(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
