package harness

import (
	"io"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// A Shared is a real Temporal that belongs to no installation.
type Shared struct {
	client.Client
	// Env is the variable that joins an installation to it.
	Env string
}

// Temporal starts a shared server on loopback, until the test ends.
func Temporal(t testing.TB) Shared {
	t.Helper()
	program, err := programs.Path(t.Context(), "temporal", io.Discard)
	Must(t, err)
	server, err := testsuite.StartDevServer(t.Context(), testsuite.DevServerOptions{
		ExistingPath: program, LogLevel: "never", Stdout: io.Discard,
		ExtraArgs: []string{"--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000"},
	})
	Must(t, err)
	t.Cleanup(func() {
		server.Client().Close()
		_ = server.Stop()
	})
	return Shared{Client: server.Client(), Env: "TEMPORAL_ADDRESS=" + server.FrontendHostPort()}
}

// Unprivileged makes an installation whose commands run as nobody, and find no Docker.
func Unprivileged(t testing.TB, env ...string) *Installation {
	t.Helper()
	const nobody = 65534
	i := New(t, env...)
	// The checkout may be in a directory that only its owner can enter.
	program, err := os.ReadFile(i.program)
	Must(t, err)
	i.program, i.user = i.Path("shakedown"), &syscall.Credential{Uid: nobody, Gid: nobody}
	Must(t, os.WriteFile(i.program, program, 0o755))
	Must(t, os.Chown(i.Dir, nobody, nobody))
	i.Env = append(i.Env, "HOME="+i.Dir, "TMPDIR="+i.Dir, "SHAKEDOWN_CACHE="+i.Path("cache"), "DOCKER_HOST=unix://"+i.Path("no-docker"))
	return i
}

// Configure changes the operator's settings.
func (i *Installation) Configure(t testing.TB, change func(*home.Settings)) {
	t.Helper()
	settings, err := i.Settings()
	Must(t, err)
	change(&settings)
	text, err := yaml.Marshal(settings)
	Must(t, err)
	Must(t, os.WriteFile(i.SettingsPath(), text, 0o600))
}

// Serve gives the repository a git URL on loopback, until the test ends.
func (r *Repo) Serve() (url string) {
	r.t.Helper()
	git, err := exec.LookPath("git")
	Must(r.t, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1"},
	})
	r.t.Cleanup(server.Close)
	return server.URL + "/" + filepath.Base(r.Dir)
}
