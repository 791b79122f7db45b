package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/k3d/dockertest"
	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/test/standin"
)

// An Installation is one SHAKEDOWN_HOME, and the environment of the commands that use it.
type Installation struct {
	home.Home
	// Env is added to every command's environment.
	Env     []string
	program string
	// images is the directory of stand-ins, if they are needed.
	images string
	// user is nil where commands run as the test does.
	user *syscall.Credential
}

// New makes an installation that is removed, with all that it left running, when the test ends.
func New(t testing.TB, env ...string) *Installation {
	t.Helper()
	i := install(t, env)
	t.Cleanup(i.remove)
	return i
}

func install(t testing.TB, env []string) *Installation {
	t.Helper()
	dir, err := os.MkdirTemp("", "shakedown-test-")
	Must(t, err)
	i := &Installation{Home: home.Home{Dir: dir}, Env: env, program: Program(t)}
	if !hasRegistry() {
		i.images, err = standin.Dir()
		Must(t, err)
	}
	return i
}

// hasRegistry is true only with the developer's own engine. Otherwise the tests ask no registry for anything.
func hasRegistry() bool { return !dockertest.Private() }

// ForTally is the environment of an installation that can build and test that example. TestMain must call dockertest.Run.
func ForTally(t testing.TB) []string {
	t.Helper()
	search := os.Getenv("PATH")
	for _, name := range []string{"python3", "docker"} {
		if _, absent := exec.LookPath(name); absent != nil {
			path, err := programs.Path(t.Context(), name, os.Stderr)
			Must(t, err)
			search = filepath.Dir(path) + ":" + search
		}
	}
	return []string{"DOCKER_HOST=" + dockertest.Host(t), "PATH=" + search}
}

var (
	shared     *Installation
	sharedOnce sync.Once
)

// Warm is an installation with a native cluster up, which a package's tests share. Its TestMain must call Main.
func Warm(t testing.TB) *Installation {
	t.Helper()
	sharedOnce.Do(func() {
		shared = install(t, nil)
		shared.Run(t, "up", "--provider", "native").Exits(0)
	})
	return shared
}

// Command leaves out the settings with which the user's own Temporal, collector or SSH agent could join a test.
func (i *Installation) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(i.program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "TEMPORAL_") || strings.HasPrefix(entry, "OTEL_") || strings.HasPrefix(entry, "SSH_AUTH_SOCK=")
	})
	cmd.Env = slices.Concat(cmd.Env, []string{home.Variable + "=" + i.Dir, home.ImagesVariable + "=" + i.images, "TEMPORAL_CONFIG_FILE=" + i.Path("no-profile")}, i.Env)
	if i.user != nil {
		cmd.Dir, cmd.SysProcAttr = i.Dir, &syscall.SysProcAttr{Credential: i.user}
	}
	return cmd
}

// Stack is the local Temporal and worker, which must be running.
func (i *Installation) Stack(t testing.TB) daemon.Server {
	t.Helper()
	server, running := daemon.At(i.Home).Running()
	if !running {
		t.Fatal("the local Temporal is not running")
	}
	return server
}

// remove forgets the workflows first, so that nothing resumes while the environments are discarded.
func (i *Installation) remove() {
	if server, running := daemon.At(i.Home).Running(); running {
		_ = syscall.Kill(server.PID, syscall.SIGKILL)
	}
	_ = os.RemoveAll(i.Path("temporal"))
	i.Env = slices.DeleteFunc(i.Env, func(entry string) bool { return strings.HasPrefix(entry, "TEMPORAL_") })
	if _, err := os.Stat(i.Path("warm.json")); err == nil {
		_ = i.Command("down").Run()
	}
	left, _ := filepath.Glob(i.Path("unfinished", "*"))
	for _, run := range left {
		_ = i.Command("recover", "--discard", filepath.Base(run)).Run()
	}
	_ = os.RemoveAll(i.Dir)
}
