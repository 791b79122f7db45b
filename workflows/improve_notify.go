package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram"
)

// show says what the loop is doing, in Temporal's UI and in the next update.
func (l *fixLoop) show(ctx workflow.Context, doing string) {
	l.doing = doing
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("**Attempt %d of %d:** %s.", l.result.Current().Number, l.request.Attempts, doing))
}

// announceStart begins the loop's messages. Its child runs send none of their own.
func (l *fixLoop) announceStart(ctx workflow.Context) {
	if every := l.assignment.UpdateEvery; every > 0 {
		l.notifier = notifier{every: l.request.UpdateEvery(every), queue: api.MachineQueue(l.assignment.Machine), describe: l.describe}
		l.notifier.begin(ctx)
	}
}

func (l *fixLoop) announceEnd(ctx workflow.Context) {
	l.notifier.end()
	l.doing = ""
	moment := telegram.End
	if l.result.Stop.NeedsPerson() {
		moment = telegram.NeedsPerson
	}
	news := Announcement{Queue: l.notifier.queue, Message: l.notifier.update(ctx, moment)}
	if news.Message == nil {
		return
	} else if l.lost {
		news.Queue = api.TaskQueue
	}
	news.Message.Verdict, news.Message.Qualifies, news.Message.Reason = l.result.Verdict, l.result.Qualifies, l.result.Reason
	announce(ctx, l.result.Loop+"/news", news)
}

func (l *fixLoop) describe() telegram.Update {
	last := l.result.LastEnded()
	update := telegram.Update{
		Project: l.request.First.Project, Commit: l.result.Commit, Subject: l.result.Subject, Run: last.Run, Link: l.result.Link,
		Stage: evidence.StageName(l.doing), Attempt: l.result.Current().Number, Attempts: l.request.Attempts,
	}
	if l.result.Branch != "" {
		update.Subject = "on " + l.result.Branch
	}
	if last.Verdict == verdict.Failed {
		update.Violation = last.Headline
	}
	return update
}
