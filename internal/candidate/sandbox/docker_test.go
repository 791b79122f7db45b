//go:build k3d

package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/k3d/dockertest"
)

func init() {
	tested, withEngine = append(tested, Docker), dockertest.Run
	cache, _ := os.UserCacheDir()
	useEngine = func(t *testing.T) {
		// The engine and the supervisor outlive a test that moves the home.
		t.Setenv("SHAKEDOWN_CACHE", cache)
		t.Setenv("DOCKER_HOST", dockertest.Host(t))
	}
}

func TestDockerTakesOverWhereBubblewrapFails(t *testing.T) {
	useEngine(t)
	broken := write(t, filepath.Join(t.TempDir(), "bwrap"), "#!/bin/sh\nexit 1\n", 0o755)
	t.Setenv("PATH", filepath.Dir(broken)+":"+os.Getenv("PATH"))
	if s := open(t, Config{Project: "test"}); s.Isolation() != Docker || s.Lack() != nil {
		t.Errorf("auto gave %s, since %v", s.Isolation(), s.Lack())
	}
}
