//go:build real

package programs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A fresh container has no package lists, and iptables needs libraries that it seldom has.
func TestDebianPackageWithNoSystemLists(t *testing.T) {
	lists, config := t.TempDir(), filepath.Join(t.TempDir(), "apt.conf")
	if err := os.WriteFile(config, []byte(`Dir::State::Lists "`+lists+`"; Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache "";`), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("APT_CONFIG", config)
	t.Setenv("SHAKEDOWN_CACHE", filepath.Join(t.TempDir(), "it's a cache"))
	path, err := Path(t.Context(), "iptables", nil)
	if err != nil {
		t.Fatal(err)
	}
	if version, err := exec.Command(path, "--version").CombinedOutput(); err != nil || !strings.Contains(string(version), "nf_tables") {
		t.Errorf("iptables --version: %s, %v", version, err)
	}
	if written, _ := filepath.Glob(filepath.Join(lists, "*Packages*")); len(written) > 0 {
		t.Errorf("the system's lists were written: %v", written)
	}
}
