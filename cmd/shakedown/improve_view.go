package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/starter"
)

// watchLoop shows a loop until it ends.
func watchLoop(ctx context.Context, cmd *cobra.Command, s *starter.Starter, handle starter.Handle, cancelling func() bool) (fixloop.Result, error) {
	view := newLoopView(s, cmd.ErrOrStderr())
	defer view.display.Clear()
	return s.FollowLoop(ctx, handle, func(sofar fixloop.Result) {
		if cancelling() {
			view.sayOnce("Cancelling: stopping the agent, restoring any fault, then tearing down. Interrupt again to leave that to the worker.")
		}
		view.show(ctx, sofar)
	})
}

// A loopView prints a loop's progress from its snapshots and the events of its runs, without repeating a line.
type loopView struct {
	starter *starter.Starter
	display *progress.Display
	said    map[string]bool
	// seen counts the events shown for each run's workflow. It is -1 once the run's end has been shown.
	seen map[string]int
	// working is the attempt whose agent is shown at work, or 0.
	working  int
	answered time.Time
}

func newLoopView(s *starter.Starter, out io.Writer) *loopView {
	return &loopView{starter: s, display: progress.New(out), said: map[string]bool{}, seen: map[string]int{}, answered: time.Now()}
}

func (v *loopView) sayOnce(format string, args ...any) (first bool) {
	line := fmt.Sprintf(format, args...)
	if v.said[line] {
		return false
	}
	v.said[line] = true
	v.display.Say("%s", line)
	return true
}

func (v *loopView) show(ctx context.Context, loop fixloop.Result) {
	if loop.Machine == "" {
		if !loop.Ends() && time.Since(v.answered) > 4*time.Second {
			v.sayOnce("Waiting for a worker.")
		}
		return
	}
	v.answered = time.Now()
	if v.sayOnce("Loop %s", loop.Loop) && loop.Link != "" {
		v.display.Say("Watch it at %s", loop.Link)
	}
	if loop.Isolation == string(sandbox.None) {
		v.sayOnce("The agent is not isolated: it can read all that the worker can, the signing key included. `shakedown doctor` says why.")
	}
	for _, attempt := range loop.Attempts {
		if attempt.Number > 0 {
			v.showAgent(attempt, loop.Ends())
		}
		for _, run := range attempt.Runs {
			v.sayOnce("Attempt %d: running %s at %.7s", attempt.Number, run.Subject(), run.Commit)
			v.showRun(ctx, run)
		}
	}
	v.display.Show(nil)
}

func (v *loopView) showAgent(attempt fixloop.Attempt, over bool) {
	event := api.Event{At: time.Now(), Stage: evidence.StageName("agent"), State: api.Started}
	if v.sayOnce("Attempt %d: the agent is at work", attempt.Number) && attempt.Commit == "" && !over {
		v.working = attempt.Number
		v.display.Show([]api.Event{event})
	}
	if v.working == attempt.Number && (attempt.Commit != "" || over) {
		v.working = 0
		v.display.Drop(event)
	}
	if attempt.Commit != "" {
		v.sayOnce("Attempt %d: committed %.7s", attempt.Number, attempt.Commit)
	}
}

func (v *loopView) showRun(ctx context.Context, run fixloop.Run) {
	seen := v.seen[run.WorkflowID]
	if seen < 0 {
		return
	}
	// If the query fails, the events come with the next snapshot, and are in the run's report in any case.
	status, _ := v.starter.Status(ctx, starter.Handle{WorkflowID: run.WorkflowID, Execution: run.Execution}, seen)
	v.display.Show(status.Events)
	v.seen[run.WorkflowID] += len(status.Events)
	if run.Ended {
		v.seen[run.WorkflowID] = -1
		v.display.Say("Run %s %s", run.Run, redact.Line(run.Headline))
	}
}
