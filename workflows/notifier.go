package workflows

import (
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/output/telegram"
)

// A notifier is one stream of messages. Nothing waits for them, so an outage can neither delay nor
// change a verdict. Its zero value sends nothing.
type notifier struct {
	// every is the time between updates.
	every time.Duration
	queue string
	// describe returns the current state.
	describe func() telegram.Update
	stop     workflow.CancelFunc
}

// begin sends the start, and then an update at every interval. The intervals are counted from the workflow's
// start, so a slow message or a worker's restart does not shift them.
func (n *notifier) begin(ctx workflow.Context) {
	if n.every <= 0 {
		return
	}
	ctx, n.stop = workflow.WithCancel(disconnected(ctx))
	workflow.Go(ctx, func(ctx workflow.Context) {
		for moment := telegram.Start; ; moment = telegram.Progress {
			workflow.ExecuteActivity(forMessage(ctx, n.queue, "Telegram: "+string(moment), n.every), act.Notify, n.update(ctx, moment))
			next := workflow.NewTimerWithOptions(ctx, n.every-elapsed(ctx)%n.every, workflow.TimerOptions{Summary: "Next Telegram update"})
			if next.Get(ctx, nil) != nil {
				return
			}
		}
	})
}

// end stops the updates, also one that is still being retried.
func (n *notifier) end() {
	if n.stop != nil {
		n.stop()
	}
}

// update is nil where nothing is to be sent.
func (n *notifier) update(ctx workflow.Context, moment telegram.Moment) *telegram.Update {
	if n.describe == nil {
		return nil
	}
	update := n.describe()
	update.Moment, update.Elapsed = moment, elapsed(ctx)
	return &update
}

func elapsed(ctx workflow.Context) time.Duration {
	return workflow.Now(ctx).Sub(workflow.GetInfo(ctx).WorkflowStartTime)
}

// An Announcement is a notification that must be delivered even if its run has ended by then.
type Announcement struct {
	Queue   string            `json:"queue"`
	Message *telegram.Update  `json:"message,omitempty"`
	Status  *api.CommitStatus `json:"status,omitempty"`
}

// announcementLasts is the longest outage that an announcement survives.
const announcementLasts = 15 * time.Minute

// Announce delivers an announcement.
func Announce(ctx workflow.Context, in Announcement) error {
	var sending []workflow.Future
	if in.Message != nil {
		summary := "Telegram: " + string(in.Message.Moment)
		sending = append(sending, workflow.ExecuteActivity(forMessage(ctx, in.Queue, summary, announcementLasts), act.Notify, in.Message))
	}
	if in.Status != nil {
		sending = append(sending, workflow.ExecuteActivity(forMessage(ctx, in.Queue, "GitHub: final status", announcementLasts), act.SetCommitStatus, in.Status))
	}
	var errs []error
	for _, sent := range sending {
		errs = append(errs, sent.Get(ctx, nil))
	}
	return errors.Join(errs...)
}

// announce hands a notification to a workflow that outlives this one.
func announce(ctx workflow.Context, id string, news Announcement) {
	if news.Message == nil && news.Status == nil {
		return
	}
	ctx = workflow.WithChildOptions(disconnected(ctx), workflow.ChildWorkflowOptions{
		WorkflowID: id, ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON, StaticSummary: "Deliver news of the run",
	})
	// A child that has not started when its parent ends is never started.
	_ = workflow.ExecuteChildWorkflow(ctx, Announce, news).GetChildWorkflowExecution().Get(ctx, nil)
}
