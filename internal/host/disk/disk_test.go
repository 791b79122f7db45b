package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestSaveIsPrivateAndLeavesNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "state.json")
	if _, found, err := Load[int](path); found || err != nil {
		t.Errorf("want nothing yet, got %v and %v", found, err)
	}
	if err := errors.Join(Save(path, 1), Save(path, 2)); err != nil {
		t.Fatal(err)
	}
	if got, found, err := Load[int](path); got != 2 || !found || err != nil {
		t.Errorf("want 2, got %d, %v and %v", got, found, err)
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || len(entries) != 1 {
		t.Errorf("want one file of mode 0600, got %v", entries)
	}
}

func TestLoadRefusesWhatItCannotRead(t *testing.T) {
	for text, want := range map[string]string{`{"version": 2, "state": "another shape"}`: "upgrade shakedown", `{"version": 1, "sta`: "state.json", ``: "state.json"} {
		path := filepath.Join(t.TempDir(), "state.json")
		if err := Write(path, []byte(text)); err != nil {
			t.Fatal(err)
		}
		if _, found, err := Load[int](path); found || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", text, want, err)
		}
	}
}

func TestOnceGivesAllRacersTheSameContent(t *testing.T) {
	path, got := filepath.Join(t.TempDir(), "key"), make([]string, 8)
	var racing, creating sync.WaitGroup
	creating.Add(len(got))
	for i := range got {
		racing.Go(func() {
			data, err := Once(path, func() ([]byte, error) {
				creating.Done()
				creating.Wait()
				return fmt.Append(nil, i), nil
			})
			if got[i] = string(data); err != nil {
				t.Error(err)
			}
		})
	}
	if racing.Wait(); len(slices.Compact(slices.Clone(got))) != 1 {
		t.Errorf("want one winner, got %v", got)
	}
}

func TestAReaderKeepsTheWholeOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	if err := Publish(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err := errors.Join(err, Publish(path, []byte("newer"))); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reader.Close() }()
	old, _ := io.ReadAll(reader)
	if now, _ := os.ReadFile(path); string(old) != "old" || string(now) != "newer" {
		t.Errorf("the reader got %q, and the file holds %q", old, now)
	}
}

func TestAFailedWriteLeavesTheOldFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "evidence")
	var usual syscall.Rlimit
	if err := errors.Join(Publish(path, []byte("old")), syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual)); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual) }()
	err := Publish(path, make([]byte, 2<<20))
	entries, _ := os.ReadDir(filepath.Dir(path))
	if got, _ := os.ReadFile(path); !errors.Is(err, syscall.EFBIG) || string(got) != "old" || len(entries) != 1 {
		t.Errorf("got %v, %d bytes and %v", err, len(got), entries)
	}
}

func TestPublishInStaysInItsRoot(t *testing.T) {
	inside, outside := t.TempDir(), t.TempDir()
	root, err := os.OpenRoot(inside)
	if err := errors.Join(err, os.Symlink(outside, filepath.Join(inside, "link"))); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	if err := PublishIn(root, "new/file", nil); err != nil {
		t.Error(err)
	}
	err = PublishIn(root, "link/file", nil)
	if entries, _ := os.ReadDir(outside); err == nil || len(entries) > 0 {
		t.Errorf("got %v and %v", err, entries)
	}
}
