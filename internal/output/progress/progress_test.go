package progress

import (
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
)

func event(second int64, experiment, state, detail string) api.Event {
	return api.Event{At: time.Unix(second, 0), Stage: evidence.Chaos, Experiment: experiment, State: state, Detail: detail}
}

func TestAPipeGetsOnePlainLineForEachEvent(t *testing.T) {
	var out strings.Builder
	d := New(&out)
	d.Show([]api.Event{event(1, "slow", "started", ""), event(2, "down", "started", ""), event(3, "slow", "prepared", "")})
	d.Show([]api.Event{event(5, "slow", "failed", "got \x1b[2J4\nchaos passed"), event(5, "", "skipped", "")})
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != 5 || strings.Contains(out.String(), "\x1b") || !strings.Contains(lines[3], "failed 4.0s  got") || !strings.HasSuffix(lines[4], "skipped") {
		t.Errorf("got %q", lines)
	}
}

func TestATerminalRedrawsOnlyWhatIsOpenAndFits(t *testing.T) {
	var out strings.Builder
	d := &Display{out: &out, size: func() (int, int) { return 20, 4 }}
	d.Show([]api.Event{event(1, "a", "started", ""), event(1, "b", "started", ""), event(1, "c", "started", "")})
	if want := "· chaos a          \n· chaos b          \n"; out.String() != want {
		t.Errorf("want %q, got %q", want, out.String())
	}
	out.Reset()
	d.Show([]api.Event{event(3, "a", "passed", ""), event(3, "b", "failed", "")})
	d.Say("done")
	if got := out.String(); !strings.HasPrefix(got, "\x1b[2A\x1b[J✓ chaos a") || !strings.HasSuffix(got, "failed 2.0s\n· chaos c          \n\x1b[1A\x1b[Jdone\n") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyVerdictsAreColoured(t *testing.T) {
	if p := (Palette{colour: true}); p.State("passed") != "\x1b[32mpassed\x1b[0m" || p.State("prepared") != "prepared" {
		t.Errorf("got %q and %q", p.State("passed"), p.State("prepared"))
	}
}
