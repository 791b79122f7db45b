package programs

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// machine gives the test an empty cache, and a PATH with only these scripts on it.
func machine(t *testing.T, scripts map[string]string) string {
	t.Helper()
	bin := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	return bin
}

// installHelm acts as micromamba, and fails if the prefix exists.
const installHelm = `while [ "$1" != --prefix ]; do shift; done; mkdir "$2" "$2/bin" && touch "$2/bin/helm"`

func TestWithoutAFetcherPathIsUsedOrTheRemedyNamed(t *testing.T) {
	bin := machine(t, map[string]string{"helm": ""})
	if path, err := Path(t.Context(), "helm", nil); err != nil || path != filepath.Join(bin, "helm") {
		t.Errorf("helm: %q, %v", path, err)
	}
	for name, want := range map[string]string{"temporal": "brew install temporal", "etcd": "etcd-server", "hlem": "unknown program"} {
		if _, err := Path(t.Context(), name, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", name, want, err)
		}
	}
}

func TestMissingFetchesNothing(t *testing.T) {
	machine(t, map[string]string{"micromamba": installHelm, "helm": ""})
	missing, err := Missing("helm", "etcd")
	if err != nil || len(missing) != 2 || !missing[0].Fetchable || missing[1].Fetchable || missing[1].Remedy == "" {
		t.Errorf("got %+v, %v", missing, err)
	}
	if files, _ := os.ReadDir(os.Getenv("SHAKEDOWN_CACHE")); len(files) > 0 {
		t.Errorf("the cache holds %v", files)
	}
}

func TestManyCallersFetchOnce(t *testing.T) {
	machine(t, map[string]string{"micromamba": installHelm})
	progress := make([]bytes.Buffer, 8)
	var callers sync.WaitGroup
	for i := range progress {
		callers.Go(func() {
			if path, err := Path(t.Context(), "helm", &progress[i]); err != nil || !exists(path) {
				t.Errorf("got %q, %v", path, err)
			}
		})
	}
	callers.Wait()
	var said string
	for i := range progress {
		said += progress[i].String()
	}
	if strings.Count(said, "fetching kubernetes-helm 4.2.0 from conda-forge") != 1 {
		t.Errorf("progress: %q", said)
	}
}

func TestAFailedFetchIsMadeAgain(t *testing.T) {
	machine(t, map[string]string{"micromamba": installHelm + `; [ -z "$BROKEN" ] || { echo disk full >&2; exit 1; }`})
	t.Setenv("BROKEN", "yes")
	if _, err := Path(t.Context(), "helm", nil); err == nil || !strings.Contains(err.Error(), "disk full") {
		t.Fatalf("got %v", err)
	}
	if status, _ := Look("helm"); status.Path != "" {
		t.Errorf("half a package counts as %s", status.Path)
	}
	t.Setenv("BROKEN", "")
	if _, err := Path(t.Context(), "helm", nil); err != nil {
		t.Error(err)
	}
	if _, err := Path(t.Context(), "cosign", nil); err == nil || !strings.Contains(err.Error(), "holds no cosign") {
		t.Errorf("a package without its program: %v", err)
	}
}
