// Package disk stores files so that a crash leaves the old content or the new, never a mixture.
//
// The atomic write is done by hand because google/renameio and moby/sys/atomicwriter do not sync the
// directory after the rename, which the journal needs, and cannot refuse to replace a file, which Once needs.
package disk

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces a file, with mode 0600, and returns once it would survive a power cut.
func Write(path string, data []byte) error { return write(path, data, private, (*os.Root).Rename) }

// Publish is Write for a file that others may read, such as a report or a file in the user's repository.
func Publish(path string, data []byte) error { return write(path, data, public, (*os.Root).Rename) }

// PublishIn is Publish for a name that must not lead out of root.
func PublishIn(root *os.Root, name string, data []byte) error {
	return writeIn(root, name, data, public, (*os.Root).Rename)
}

// Once returns a file's content, creating the file if it is missing. Processes that race all get the first one's
// content.
func Once(path string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = create(); err != nil {
		return nil, err
	}
	if err := write(path, data, private, (*os.Root).Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// modes are those of a new file and of its new directories, before the umask.
type modes struct{ file, dir fs.FileMode }

var private, public = modes{0o600, 0o700}, modes{0o644, 0o755}

// A commitFunc gives a finished temporary file its real name.
type commitFunc func(root *os.Root, from, to string) error

func write(path string, data []byte, mode modes, commit commitFunc) error {
	if err := os.MkdirAll(filepath.Dir(path), mode.dir); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := writeIn(root, filepath.Base(path), data, mode, commit); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func writeIn(root *os.Root, name string, data []byte, mode modes, commit commitFunc) error {
	dir := filepath.Dir(name)
	if err := root.MkdirAll(dir, mode.dir); err != nil {
		return err
	}
	tempName := filepath.Join(dir, ".writing-"+rand.Text())
	temp, err := root.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.file)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(tempName) }()
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := commit(root, tempName, name); err != nil {
		return err
	}
	parent, err := root.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// stateVersion is the version of the files that Save writes.
const stateVersion = 1

type state[T any] struct {
	Version int `json:"version"`
	State   T   `json:"state"`
}

// Save writes a value as versioned JSON.
func Save[T any](path string, value T) error {
	data, err := json.Marshal(state[T]{Version: stateVersion, State: value})
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return Write(path, data)
}

// Load reads what Save wrote. A file that does not exist gives the zero value and false.
func Load[T any](path string) (value T, found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	} else if err != nil {
		return value, false, err
	}
	var stored state[T]
	err = json.Unmarshal(data, &stored)
	if stored.Version > stateVersion {
		return value, false, fmt.Errorf("%s has version %d, and this program reads up to %d; upgrade shakedown", path, stored.Version, stateVersion)
	} else if err != nil {
		return value, false, fmt.Errorf("read %s: %w", path, err)
	}
	return stored.State, true, nil
}
