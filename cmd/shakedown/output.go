package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/story"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/starter"
)

// output holds the flags that say where a run's results go.
type output struct {
	dir  string
	json bool
}

func (o *output) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.dir, "out", "", "the `directory` for the evidence and the reports (default: the run's own, under SHAKEDOWN_HOME)")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the result as JSON")
}

// deliver writes a finished run's files, prints its result, and gives its exit code.
func (o *output) deliver(cmd *cobra.Command, machine *runner.Machine, s *starter.Starter, request api.Request, result api.Result) error {
	run := evidence.Run{ID: result.Run, Project: request.Project, Commit: request.Commit, Draft: request.Draft, Outcome: result.Outcome}
	var dir string
	if result.Signed {
		signed, err := s.Evidence(cmd.Context(), result)
		if err != nil {
			return undecided(err)
		}
		dir = cmp.Or(o.dir, machine.Home.Path("runs", result.Run))
		if run, err = writeReports(dir, signed); err != nil {
			return undecided(err)
		} else if err := replaceFiles(cmd, dir, foundFiles(run, signed)); err != nil {
			return undecided(err)
		}
	}
	summary := summarize(run, dir)
	summary.Unsigned, summary.Kept, summary.TearingDown = result.Unsigned, result.Kept, result.TearingDown
	for _, f := range result.Unsigned {
		if f.Code == verdict.TeardownIncomplete {
			fmt.Fprintf(cmd.ErrOrStderr(), "The verdict stands, but part of the environment was left behind: %s\n", redact.Line(f.Sentence()))
		}
	}
	if held, err := machine.Lookup(result.Run); err == nil {
		printLocalHints(cmd.ErrOrStderr(), held, summary)
	}
	if err := o.print(cmd, summary, run); err != nil {
		return err
	}
	return exitFor(summary.Verdict)
}

// summarize says where in a directory the run's files are.
func summarize(run evidence.Run, dir string) api.Summary {
	summary := api.Summarize(run)
	if summary.Out = dir; summary.SearchSummary != nil {
		for i, f := range summary.Findings {
			summary.Findings[i].Scenario = filepath.Join(dir, store.FoundPath(f.Name))
		}
	}
	return summary
}

func (o *output) print(cmd *cobra.Command, s api.Summary, run evidence.Run) error {
	out, search := cmd.OutOrStdout(), run.Search
	if o.json {
		return printJSON(out, s)
	}
	fmt.Fprintln(out)
	for _, stage := range s.Stages {
		// What a search found is shown below, with its scenario.
		printFindings(out, string(stage.Name), slices.DeleteFunc(slices.Clone(stage.Findings), func(f verdict.Finding) bool {
			return stage.Name == evidence.Explore && f.Code.Verdict() == verdict.Failed
		}))
		if len(stage.FailedTests) > 0 {
			fmt.Fprintf(out, "  failed tests: %s\n", redact.Line(strings.Join(stage.FailedTests, ", ")))
		}
	}
	for _, scenario := range report.WorstFirst(run) {
		printScenario(out, run, scenario)
	}
	if search != nil {
		printSearch(out, run, s.SearchSummary)
	}
	printFindings(out, "run", s.Unsigned)
	for _, code := range s.Codes {
		fmt.Fprintf(out, "%s: %s\n", code, strings.ReplaceAll(code.NextStep(), "RUN", s.Run))
	}
	for _, warning := range report.Warnings(run) {
		fmt.Fprintln(out, warning)
	}
	outcome := "qualifies"
	if search != nil && search.Alone {
		outcome = "has " + report.Plural(len(search.Findings), "finding")
	} else if !s.Qualifies {
		outcome = "does not qualify: " + strings.Join(s.Reasons, "; ")
	}
	progress.Conclude(out, s.Verdict, "%s at %.7s %s", s.Project, s.Commit, outcome)
	if s.Out != "" {
		fmt.Fprintf(out, "report: %s\n", filepath.Join(s.Out, "report.html"))
	}
	return nil
}

// printScenario shows what was wrong, and then how it came about.
func printScenario(out io.Writer, run evidence.Run, s evidence.Scenario) {
	printFindings(out, s.Rules.Name, s.Judgement.Relevant())
	for _, line := range story.InShort(run, s) {
		fmt.Fprintf(out, "    %s\n", redact.Line(line))
	}
}

func printFindings(out io.Writer, where string, findings verdict.Findings) {
	if len(findings) > 0 {
		fmt.Fprintf(out, "%s %s\n", progress.Mark(findings.Verdict().String()), where)
	}
	for _, f := range findings {
		fmt.Fprintf(out, "  %s [%s]\n", redact.Line(f.Sentence()), f.Code)
	}
}

// printLocalHints shows what only this machine knows: the harness's last error, why a container stopped, and where a kept environment is.
func printLocalHints(out io.Writer, run *store.Run, s api.Summary) {
	logs, _ := run.Logs()
	for _, log := range logs {
		if lines := strings.Split(strings.TrimSpace(log.Text), "\n"); log.Name == store.HarnessLog && s.Verdict == verdict.Inconclusive {
			fmt.Fprintln(out, "The harness's last error:", lines[len(lines)-1])
		} else if log.Name == string(evidence.Deploy) && slices.Contains(s.Codes, verdict.DeployFailed) {
			fmt.Fprint(out, podlog.LastWords(log.Text))
		}
	}
	if why, exposed, _ := commit.Exposure(run).Load(); exposed {
		fmt.Fprintf(out, "The commit's commands ran with no sandbox, since:\n  %s\n", strings.ReplaceAll(redact.Printable(why), "\n", "\n  "))
	}
	if traced, _ := run.Traced(); len(traced) > 0 && s.Verdict == verdict.Failed {
		fmt.Fprintf(out, "For more: shakedown trace %s, and shakedown logs %[1]s\n", run.Run)
	}
	kept, _ := run.Kept()
	cluster, _, _ := run.Cluster().Load()
	for _, namespace := range kept {
		fmt.Fprintf(out, "Kept for inspection: kubectl --kubeconfig %q --namespace %s get pods\n", cluster.Kubeconfig, namespace)
	}
	if until := run.Expires(); !until.IsZero() {
		fmt.Fprintf(out, "Its faults are undone, and it goes at %s. To remove it now: shakedown recover %s\n", until.Local().Format(time.DateTime), run.Run)
	} else if len(kept) > 0 || s.Unsigned.Has(verdict.TeardownIncomplete) {
		fmt.Fprintf(out, "To restore and remove it: shakedown recover %s\n", run.Run)
	}
}
