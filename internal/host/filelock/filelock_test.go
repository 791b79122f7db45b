package filelock

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

func TestALockExcludesUntilClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	lock, err := Acquire(t.Context(), path)
	if err != nil || !Held(path) {
		t.Fatalf("held: %t, %v", Held(path), err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Acquire(cancelled, path); !errors.Is(err, context.Canceled) {
		t.Errorf("a second Acquire: %v", err)
	}
	if err := lock.Close(); err != nil || Held(path) {
		t.Errorf("held after Close: %t, %v", Held(path), err)
	}
}

func TestLocksExcludeUntilReleased(t *testing.T) {
	for name, take := range map[string]func(string) (func(), error){"exclusive": Lock, "shared": Share} {
		path := filepath.Join(t.TempDir(), "lock")
		unlock, err := take(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := TryLock(path); !errors.Is(err, ErrLocked) || Held(path) != (name == "exclusive") {
			t.Errorf("%s: got %v, and held is %v", name, err, Held(path))
		}
		unlock()
		if unlock, err = TryLock(path); err != nil {
			t.Fatalf("%s: still locked: %v", name, err)
		}
		unlock()
	}
}
