package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
)

// A File is the path of a saved T.
type File[T any] string

// Load returns the zero value and false if nothing has been saved.
func (f File[T]) Load() (value T, found bool, err error) { return disk.Load[T](string(f)) }

// Require loads a value that an earlier stage must have saved.
func (f File[T]) Require() (T, error) {
	value, found, err := f.Load()
	if err == nil && !found {
		err = fmt.Errorf("%s is missing", f)
	}
	return value, err
}

// Save replaces the value atomically.
func (f File[T]) Save(value T) error { return disk.Save(string(f), value) }

// Once returns the saved value, or else does the work and saves its result. An error is not saved. The
// lock makes a retry wait for an attempt that Temporal has given up on but that is still running.
func (f File[T]) Once(work func() (T, error)) (value T, err error) {
	unlock, err := filelock.Lock(string(f) + ".lock")
	if err != nil {
		return value, err
	}
	defer unlock()
	value, done, err := f.Load()
	if done || err != nil {
		return value, err
	}
	if value, err = work(); err != nil {
		return value, err
	}
	return value, f.Save(value)
}

// list names the entries of a directory, which need not exist.
func list(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
