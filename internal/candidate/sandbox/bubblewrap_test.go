//go:build real

package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"
)

func init() {
	tested = append(tested, Bubblewrap)
	// The tests move the cache, and would fetch bubblewrap once each.
	if _, err := exec.LookPath("bwrap"); err != nil && os.Getenv(supervisorVariable) == "" {
		if bwrap, err := programs.Path(context.Background(), "bwrap", os.Stderr); err == nil {
			_ = os.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(bwrap))
		}
	}
}

func TestHarnessWithoutRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		TestWritesStayInside(t)
		return
	}
	dir := public(t)
	self, err := os.ReadFile(os.Args[0])
	must(t, err)
	cmd := exec.Command(write(t, filepath.Join(dir, "test"), string(self), 0o755), "-test.skip=WithoutRoot|GoTest|TimeIsUp")
	// Where bubblewrap is not installed, this user fetches a copy of their own.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir, "SHAKEDOWN_CACHE="+dir, "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir, "TMPDIR=/tmp")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 12345, Gid: 12345}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestGoTestIsCachedUnlessItReachesServices(t *testing.T) {
	s, unique := confined(t, Config{}), rand.Text()
	for i, step := range []struct {
		ports  []int
		cached bool
	}{{nil, false}, {nil, true}, {[]int{18080}, false}} {
		checkout := t.TempDir()
		write(t, filepath.Join(checkout, "go.mod"), "module example.test/app\n\ngo 1.24\n", 0o644)
		write(t, filepath.Join(checkout, "app_test.go"), fmt.Sprintf("package app\nimport \"testing\"\nfunc Test%s(*testing.T) {}\n", unique), 0o644)
		// The module comes from the user's own cache, since the command has no other proxy.
		output := succeed(t, s, Command{
			Script:   `GOPROXY=${GOPROXY%%|*} GOSUMDB=off GOMODCACHE=/tmp/modules go mod download golang.org/x/net@$1 && go test -vet=off ./...`,
			Args:     []string{netVersion(t)},
			Checkout: checkout, Ports: step.ports,
		})
		if strings.Contains(output, "(cached)") != step.cached {
			t.Errorf("run %d gave %q", i+1, output)
		}
	}
}

func netVersion(t *testing.T) string {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "golang.org/x/net").Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}
