// Package filelock takes flock(2) locks between processes. The kernel drops a lock when its holder dies.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("locked by another process")

// Lock waits for an exclusive lock on path, which it creates. The wait cannot be cancelled.
func Lock(path string) (unlock func(), err error) { return take(path, (*flock.Flock).Lock) }

// Share is Lock for a lock that many processes may hold together.
func Share(path string) (unlock func(), err error) { return take(path, (*flock.Flock).RLock) }

// TryLock is like Lock, but returns ErrLocked instead of waiting.
func TryLock(path string) (unlock func(), err error) {
	return take(path, func(lock *flock.Flock) error {
		if taken, err := lock.TryLock(); taken || err != nil {
			return err
		}
		return ErrLocked
	})
}

func take(path string, acquire func(*flock.Flock) error) (unlock func(), err error) {
	lock := flock.New(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("lock: %w", err)
	}
	if err := acquire(lock); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = lock.Close() }, nil
}

// Acquire is like Lock, but stops waiting when ctx ends. Close releases the lock.
func Acquire(ctx context.Context, path string) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("lock: %w", err)
	}
	return await(ctx, flock.New(path))
}

// AcquireDir is Acquire for an existing directory, and so leaves no lock file behind.
func AcquireDir(ctx context.Context, dir string) (io.Closer, error) {
	return await(ctx, flock.New(dir, flock.SetFlag(os.O_RDONLY)))
}

func await(ctx context.Context, lock *flock.Flock) (io.Closer, error) {
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock, err)
	}
	return lock, nil
}

// Held reports whether anyone holds an exclusive lock on path. It does not create the file.
func Held(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	return err == nil && !free
}
