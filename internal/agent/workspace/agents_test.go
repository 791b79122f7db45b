package workspace

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/run/runner"
)

func TestSharedWorkerRunsOnlyListedAgents(t *testing.T) {
	m, err := runner.NewMachine(home.Home{Dir: t.TempDir()}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(AllowAgent(m.Home, "own"), os.WriteFile(m.Home.SettingsPath(), []byte("agent: {commands: [listed]}"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		command         string
		shared, allowed bool
	}{{"own", false, true}, {"own", true, false}, {"listed", true, true}, {"listed; more", true, false}, {"", false, false}} {
		m.Shared = test.shared
		got, err := agentCommand(m, fixloop.Digest(test.command))
		if test.allowed && got != test.command || !test.allowed && !errors.Is(err, ErrAgentNotAllowed) {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}
