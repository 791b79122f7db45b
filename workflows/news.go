package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram"
)

func (q *qualify) announceStart(ctx workflow.Context) {
	if q.assignment.UpdateEvery > 0 && !q.request.Quiet {
		q.notifier = notifier{every: q.assignment.UpdateEvery, queue: q.notifyQueue(), describe: q.describe}
		q.notifier.begin(ctx)
	}
	if q.assignment.Statuses {
		// A late retry must not put "pending" back over the final status.
		ctx, q.dropPending = workflow.WithCancel(ctx)
		workflow.ExecuteActivity(forMessage(ctx, q.notifyQueue(), "GitHub: pending status", announcementLasts), act.SetCommitStatus, q.commitStatus(false))
	}
}

// announceFailedRollback ignores Request.Quiet, because somebody has to look at once.
func (q *qualify) announceFailedRollback(ctx workflow.Context, experiment string) {
	if q.assignment.UpdateEvery > 0 {
		message := (&notifier{describe: q.describe}).update(ctx, telegram.RollbackFailed)
		message.Reason = experiment
		announce(ctx, q.assignment.Run+"/news/"+experiment, Announcement{Queue: q.notifyQueue(), Message: message})
	}
}

func (q *qualify) announceEnd(ctx workflow.Context, result api.Result) {
	q.notifier.end()
	news := Announcement{Queue: q.notifyQueue(), Message: q.notifier.update(ctx, telegram.End)}
	if news.Message != nil {
		news.Message.Verdict, news.Message.Qualifies, news.Message.Reason = result.Verdict, result.Qualifies, strings.Join(result.Reasons, "; ")
		if news.Message.Violation == "" && len(result.Codes) > 0 {
			news.Message.Reason = result.Headline
		}
	}
	if q.assignment.Statuses {
		q.dropPending()
		news.Status = new(q.commitStatus(true))
	}
	announce(ctx, q.assignment.Run+"/news", news)
}

// notifyQueue falls back on any worker, so that the loss of a machine is announced too.
func (q *qualify) notifyQueue() string {
	if q.lost {
		return api.TaskQueue
	}
	return api.MachineQueue(q.assignment.Machine)
}

func (q *qualify) describe() telegram.Update {
	return telegram.Update{
		Project: q.request.Project, Commit: q.request.Commit, Subject: q.candidate.Subject, Run: q.assignment.Run,
		Stage: q.progress.stage, Counts: q.progress.tally.Counts, Violation: q.progress.violation.Sentence(), Link: q.assignment.Link,
		Search: q.progress.standing,
	}
}

func (q *qualify) commitStatus(ended bool) api.CommitStatus {
	status := api.StatusFor(q.request)
	status.Run, status.Link, status.Ended = q.assignment.Run, q.assignment.Link, ended
	return status
}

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
