package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/agent/workspace"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/internal/output/report"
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
			fmt.Fprintf(out, "%s attempt %d at %.7s, %s: %s\n", progress.Mark(run.Verdict.String()), attempt.Number, run.Commit, run.Subject(), redact.Line(run.Headline))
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
	if hidCrash(machine, result) {
		fmt.Fprintf(out, "A container crashed, and the agent was not shown its last lines. To allow that, set agent.crash_logs: true in %s.\n", machine.Home.SettingsPath())
	}
	last := result.LastEnded()
	for _, warning := range report.Warnings(machine.Outcome(last.Run)) {
		fmt.Fprintln(out, warning)
	}
	if held, err := machine.Lookup(last.Run); err == nil {
		printLocalHints(out, held, api.Summary{Outcome: last.Outcome, Unsigned: last.Unsigned})
	}
}

// hidCrash reports whether a brief told of a crash, and left out the log that would have explained it.
func hidCrash(machine *runner.Machine, result fixloop.Result) bool {
	if settings, _ := machine.Home.Settings(); settings.Agent.CrashLogs || len(result.Attempts) == 1 {
		return false
	}
	return slices.ContainsFunc(result.Ended(), func(run fixloop.Run) bool {
		return slices.ContainsFunc(machine.Outcome(run.Run).Scenarios, func(s evidence.Scenario) bool {
			return s.Judgement.Verdict == verdict.Failed && s.Experiment != nil && len(s.Experiment.OwnCrashes(s.Rules)) > 0
		})
	})
}
