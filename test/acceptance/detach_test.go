//go:build real

package acceptance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram/telegramtest"
	"github.com/shakedown/shakedown/scenarios"
	"github.com/shakedown/shakedown/starter"
	"github.com/shakedown/shakedown/test/harness"
)

// joinChat sends an installation's news to a server on loopback.
func joinChat(t *testing.T, i *harness.Installation, every time.Duration) *telegramtest.Server {
	chat := telegramtest.New(t)
	i.Env = append(i.Env, "TEST_TELEGRAM_TOKEN="+telegramtest.Token)
	i.Configure(t, func(s *home.Settings) {
		s.Telegram = home.Telegram{
			Token: home.Secret{Env: "TEST_TELEGRAM_TOKEN"}, Chat: chat.Config().Chat, API: chat.Config().BaseURL, Every: scenarios.Duration(every),
		}
	})
	return chat
}

func saying(chat *telegramtest.Server, news string) []telegramtest.Message {
	return slices.DeleteFunc(chat.Messages(), func(m telegramtest.Message) bool { return !strings.Contains(m.Text, news+" · ") })
}

func awaitNews(t *testing.T, chat *telegramtest.Server, news string, count int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d messages that say %s", count, news), func() error {
		if len(saying(chat, news)) < count {
			return fmt.Errorf("got %v", chat.Messages())
		}
		return nil
	})
}

func printed[T any](t *testing.T, p *harness.Process) (value T) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(p.Exits(0).Out()), &value))
	return value
}

func TestDetachedRunThroughAWorkerRestart(t *testing.T) {
	own.join(t)
	const every = 3 * time.Second
	temporal := harness.Temporal(t)
	desk := harness.New(t, temporal.Env)
	repo := endlessRelay(t).Review(desk)
	machine := enlist(t, temporal, desk)
	chat := joinChat(t, machine.Installation, every)
	machine.work(t)

	run := printed[starter.Listing](t, desk.Run(t, "run", repo.Dir, "--detach", "--json"))
	if again := desk.Run(t, "run", repo.Dir, "--detach").Exits(0).Out(); again != run.Run+"\n" {
		t.Errorf("want the second trigger to attach to %s, got %s", run.Run, again)
	}
	desk.Start(t, "status", run.Run, "--wait").Await(`ci +started`)
	desk.Run(t, "status").Exits(0).Await(run.Run + ` +running`)
	if got := printed[struct{ Progress api.Status }](t, desk.Run(t, "status", run.Run, "--json")); got.Progress.Stage != evidence.CI {
		t.Errorf("want the stage ci, got %+v", got)
	}
	harness.Eventually(t, "CI's output", func() error {
		if logs := machine.Run(t, "logs", run.Run).Exits(0).Out(); !strings.Contains(logs, "the long haul") {
			return fmt.Errorf("got %q", logs)
		}
		return nil
	})
	desk.Run(t, "logs", run.Run).Exits(2).Says("this machine has no such run")

	awaitNews(t, chat, "Running", 1)
	harness.Must(t, machine.worker.Process.Kill())
	machine.worker.Finish()
	before := len(saying(chat, "Running"))
	machine.work(t)
	awaitNews(t, chat, "Running", before+2)

	desk.Run(t, "cancel").Exits(0).Says(run.Run + " ended inconclusive")
	desk.Start(t, "status", run.Run, "--json").Exits(3).Finds(verdict.Cancelled).Evidence()
	desk.Run(t, "cancel", run.Run).Exits(2).Says("has already ended")
	harness.Eventually(t, "the verdict in the list", func() error {
		list := printed[struct{ Runs []starter.Listing }](t, desk.Run(t, "status", "--json")).Runs
		if len(list) != 1 || list[0].Run != run.Run || list[0].State != "inconclusive" {
			return fmt.Errorf("got %+v", list)
		}
		return nil
	})
	awaitNews(t, chat, "Inconclusive", 1)
	if got := saying(chat, "Started"); len(got) > 1 {
		t.Errorf("the restart began a second stream: %v", got)
	}
	expectBeats(t, temporal, run.Handle, every)
}

// expectBeats reads from history when each timer was due, which does not depend on how busy the machine is.
func expectBeats(t *testing.T, temporal harness.Shared, run starter.Handle, every time.Duration) {
	var start, now time.Time
	beats := 0
	for history := temporal.GetWorkflowHistory(t.Context(), run.WorkflowID, run.Execution, false, 0); history.HasNext(); {
		event, err := history.Next()
		harness.Must(t, err)
		switch event.GetEventType() {
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
			start = event.GetEventTime().AsTime()
		case enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED:
			now = event.GetEventTime().AsTime()
		case enumspb.EVENT_TYPE_TIMER_STARTED:
			beats++
			due := now.Add(event.GetTimerStartedEventAttributes().GetStartToFireTimeout().AsDuration()).Sub(start)
			if due.Round(10*time.Millisecond)%every != 0 {
				t.Errorf("update %d was due at %v, off the beat of %v", beats, due, every)
			}
		default:
		}
	}
	if beats < 3 {
		t.Errorf("want at least 3 timers, got %d", beats)
	}
}
