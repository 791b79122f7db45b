package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
)

const tarballVariable = "SHAKEDOWN_IMAGE_TAR"

func buildCommand(ctx context.Context, r Request, c cache) (Built, error) {
	key := func(inputs string) []string {
		return []string{"command", r.Sandbox.Project(), string(r.Sandbox.Isolation()) + r.Sandbox.Image(), r.Dir, r.Image.Command, inputs}
	}
	reusable := len(r.Image.Inputs) > 0
	if reusable {
		inputs, err := r.readInputs("")
		if err != nil {
			return Built{}, err
		}
		if built, ok := c.find(key(inputs)...); ok {
			return built, nil
		}
	}

	work, remove, err := c.workspace()
	if err != nil {
		return Built{}, err
	}
	defer remove()
	command := sandbox.Command{
		Script: r.Image.Command, Checkout: r.Checkout, Dir: r.Dir, Env: []string{"SHAKEDOWN_ARCH=" + r.Arch},
		Outbox: filepath.Join(work, "outbox"), Outputs: map[string]string{tarballVariable: "image.tar"},
	}
	if err := os.Mkdir(command.Outbox, 0o700); err != nil {
		return Built{}, err
	}
	var inputs string
	if reusable {
		// The command sees only its inputs. One that was left off the list then fails the build now,
		// instead of letting a stale image qualify a later commit.
		command.Checkout = filepath.Join(work, "checkout")
		if inputs, err = r.readInputs(command.Checkout); err != nil {
			return Built{}, err
		}
		_, _ = fmt.Fprintf(r.Log, "shakedown: image %s: the command sees only the files listed under inputs\n", r.Repository)
	}
	if err := r.run(ctx, r.Sandbox, "the command", command); err != nil {
		return Built{}, err
	}
	built, err := c.storeArchive(ctx, filepath.Join(command.Outbox, "image.tar"))
	if err != nil || !reusable {
		return built, err
	}
	return built, c.record(built, key(inputs)...)
}

// readInputs hashes the inputs' names, contents and executable bits, and copies them to copyTo if that is set.
func (r Request) readInputs(copyTo string) (string, error) {
	from, err := os.OpenRoot(r.Checkout)
	if err != nil {
		return "", err
	}
	defer func() { _ = from.Close() }()
	kinds, err := r.listInputs(from.FS())
	if err != nil {
		return "", err
	}
	var to *os.Root
	if copyTo != "" {
		if err := os.MkdirAll(path.Join(copyTo, r.Dir), 0o755); err != nil {
			return "", err
		}
		if to, err = os.OpenRoot(copyTo); err != nil {
			return "", err
		}
		defer func() { _ = to.Close() }()
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		content, err := readInput(from, to, name, kinds[name])
		if err != nil {
			return "", fmt.Errorf("read the inputs: %w", err)
		}
		_, _ = fmt.Fprintf(sum, "%q %q\n", name, content)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// listInputs expands patterns and directories.
func (r Request) listInputs(checkout fs.FS) (map[string]fs.FileMode, error) {
	kinds := map[string]fs.FileMode{}
	for i, pattern := range r.Image.Inputs {
		matches, _ := fs.Glob(checkout, path.Join(r.Dir, pattern))
		if len(matches) == 0 {
			return nil, r.failed("input %d matches nothing in the commit", i+1)
		}
		for _, match := range matches {
			err := fs.WalkDir(checkout, match, func(name string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil:
					return err
				case entry.Name() != ".git":
					kinds[name] = entry.Type()
				case entry.IsDir():
					return fs.SkipDir
				}
				return nil
			})
			if err != nil {
				return nil, r.failed("input %d cannot be read, or leads out of the checkout", i+1)
			}
		}
	}
	return kinds, nil
}

// readInput describes one entry, and copies it unless to is nil.
func readInput(from, to *os.Root, name string, kind fs.FileMode) (string, error) {
	if to != nil {
		dir := path.Dir(name)
		if kind.IsDir() {
			dir = name
		}
		if err := to.MkdirAll(dir, 0o755); err != nil {
			return "", err
		}
	}
	if kind == fs.ModeSymlink {
		target, err := from.Readlink(name)
		if err == nil && to != nil {
			err = to.Symlink(target, name)
		}
		return "link " + target, err
	}
	if !kind.IsRegular() {
		return kind.String(), nil
	}

	file, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	mode := fs.FileMode(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	sum := sha256.New()
	if to == nil {
		_, err = io.Copy(sum, file)
	} else {
		var copied *os.File
		if copied, err = to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err == nil {
			_, err = io.Copy(io.MultiWriter(sum, copied), file)
			err = errors.Join(err, copied.Close())
		}
	}
	return fmt.Sprintf("%s %x", mode, sum.Sum(nil)), err
}
