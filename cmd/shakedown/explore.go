package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/output/report"
)

func exploreCommand() *cobra.Command {
	var o runOptions
	var asked api.Exploration
	cmd := &cobra.Command{
		Use:   "explore [REPO]",
		Short: "Search for faults that break the application",
		Long: `Explore runs each operation unharmed to learn its exchanges, and then breaks them one by one, the most
suspicious first: it kills, freezes or deletes the caller, kills the callee, loses or stalls the
request or its answer, or answers with an error. It then breaks the recovery too. A failure is shrunk,
repeated, and written as a scenario. Run again after a crash, it resumes.

Exit codes: 1 with a finding, 0 with none, 3 where it could not search. It never qualifies.`,
		Example: `  shakedown explore --draft --out out          search the working tree for ten minutes
  shakedown explore --operation order --first  stop at the first finding`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			given := cmd.Flags().Changed
			if given("trials") && asked.Trials == 0 || given("seed") && asked.Seed == 0 || given("budget") && asked.Budget == 0 {
				return errors.New("--budget, --trials and --seed must be above zero")
			} else if given("trials") && !given("budget") {
				asked.Budget = 0
			}
			o.request.Explore = &asked
			return o.run(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.request.Commit, "commit", "", "the `revision` to search (default HEAD)")
	flags.BoolVar(&o.request.Draft, "draft", false, "search the working tree, with no review")
	flags.StringArrayVar(&asked.Operations, "operation", nil, "search only this operation; may be repeated")
	flags.DurationVar(&asked.Budget, "budget", api.DefaultBudget, "for how long new faults are tried; with --trials alone there is no limit")
	flags.IntVar(&asked.Trials, "trials", 0, "how many new faults are tried at most")
	flags.IntVar(&asked.Seed, "seed", 0, "the seed of an earlier search, to plan as it did (default: a new one)")
	flags.BoolVar(&asked.First, "first", false, "stop at the first finding")
	flags.BoolVar(&asked.Unguided, "unguided", false, "try the faults in random order, as a baseline")
	flags.BoolVar(&o.detach, "detach", false, "print the run's ID and return; follow it with status RUN --wait")
	o.flags(cmd)
	clusterFlags(cmd, &o.request)
	return cmd
}

// printSearch shows each finding with the file that reproduces it, and then what was covered.
func printSearch(out io.Writer, run evidence.Run, summary *api.SearchSummary) {
	search := *run.Search
	for i, f := range search.Findings {
		printScenario(out, run, f.Scenario)
		fmt.Fprintf(out, "  refutes: %s\n  %s: %s\n", redact.Line(f.Scenario.Rules.Hypothesis), f.Frequency(), summary.Findings[i].Scenario)
	}
	if len(search.Trials) > 0 {
		fmt.Fprintln(out, strings.Join(report.Coverage(search), " "))
	}
}
