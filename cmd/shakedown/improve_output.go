package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/agent/workspace"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/starter"
)

// deliverLoop writes each attempt's evidence, prints the result, and gives its exit code.
func (o *output) deliverLoop(cmd *cobra.Command, machine *runner.Machine, s *starter.Starter, result fixloop.Result) error {
	dir := cmp.Or(o.dir, machine.Home.Path("loops", result.Loop))
	for _, attempt := range result.Attempts {
		for _, run := range attempt.Runs {
			if !run.Verified {
				continue
			}
			signed, err := s.Evidence(cmd.Context(), run.Result)
			if err == nil {
				_, err = writeReports(filepath.Join(dir, run.Dir(attempt.Number)), signed)
			}
			// A release pipeline reads the evidence from here, as it does after `run`.
			if err == nil && run.Qualifies && result.Qualifies {
				_, err = writeReports(dir, signed)
			}
			if err != nil {
				return undecided(err)
			}
		}
	}
	printLoopHints(cmd.ErrOrStderr(), machine, result)
	if o.json {
		if err := printJSON(cmd.OutOrStdout(), fixloop.Summary{Version: 1, Result: result, Out: dir}); err != nil {
			return err
		}
	} else {
		printLoop(cmd.OutOrStdout(), result, dir, result.Machine == machine.ID)
	}
	return exitFor(result.Verdict)
}

func printLoop(out io.Writer, result fixloop.Result, dir string, ours bool) {
	fmt.Fprintln(out)
	for _, attempt := range result.Attempts {
		for _, run := range attempt.Runs {
			fmt.Fprintf(out, "%s attempt %d at %.7s, %s: %s\n", progress.Mark(run.Verdict.String()), attempt.Number, attempt.Commit, run.Subject(), redact.Line(run.Headline))
		}
	}
	fmt.Fprintf(out, "%s: %s\n", result.Stop, redact.Line(result.Reason))
	outcome := "qualifies"
	if !result.Qualifies {
		outcome = "does not qualify"
		fmt.Fprintln(out, result.Stop.NextStep())
	}
	progress.Conclude(out, result.Verdict, "%.7s %s", result.Commit, outcome)
	switch {
	case result.Branch == "":
	case result.Delivered:
		fmt.Fprintf(out, "branch: %s, in your repository\n", result.Branch)
	case ours:
		fmt.Fprintf(out, "branch: git fetch %q %s:%[2]s\n", result.Store, result.Branch)
	default:
		fmt.Fprintf(out, "branch: git fetch %q %s:%[2]s, where HOST is the worker %s\n", "HOST:"+result.Store, result.Branch, result.Machine)
	}
	if result.LastEnded().Verified {
		fmt.Fprintln(out, "evidence:", dir)
	}
}

// printLoopHints prints the logs and errors that exist only on the machine that ran the loop.
func printLoopHints(out io.Writer, machine *runner.Machine, result fixloop.Result) {
	loop, err := workspace.Lookup(machine, result.Loop)
	if err != nil {
		return
	}
	if n := result.Current().Number; n > 0 {
		fmt.Fprintln(out, "The agent's log:", loop.AgentLog(n))
	}
	if text, err := os.ReadFile(loop.Path(store.HarnessLog + ".log")); err == nil && (!result.Qualifies || !result.Delivered) {
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		fmt.Fprintln(out, "The loop's last error:", lines[len(lines)-1])
	}
	last := result.LastEnded()
	if held, err := machine.Lookup(last.Run); err == nil {
		printLocalHints(out, held, api.Summary{Outcome: last.Outcome, Unsigned: last.Unsigned})
	}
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
			v.sayOnce("Attempt %d: running %s at %.7s", attempt.Number, run.Subject(), attempt.Commit)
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
