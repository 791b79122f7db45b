package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/starter"
)

func statusCommand() *cobra.Command {
	var o output
	var wait bool
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "List runs and fix loops, or show one",
		Long: `Status lists the newest runs and fix loops, or shows how far one has come. For one that has ended
it prints the result and exits with its code; one in progress exits 0.`,
		Example: `  shakedown status
  shakedown status courier-1a2b3c4-5d6e7f --wait --out out`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && (wait || o.dir != "") {
				return errors.New("--wait and --out need a RUN; `shakedown status` lists them")
			}
			if err := o.prepare(cmd); err != nil {
				return err
			}
			return connected(cmd, func(machine *runner.Machine, s *starter.Starter) error {
				if len(args) == 0 {
					return listRuns(cmd, s, o.json)
				}
				return o.showRun(cmd, machine, s, args[0], wait)
			})
		},
	}
	o.flags(cmd)
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run to its end, and its teardown too")
	return cmd
}

func listRuns(cmd *cobra.Command, s *starter.Starter, asJSON bool) error {
	runs, runsErr := s.List(cmd.Context(), 50)
	loops, loopsErr := s.Loops(cmd.Context(), 10)
	left, leftErr := s.LeftBehind(cmd.Context())
	for _, claim := range left {
		fmt.Fprintf(cmd.ErrOrStderr(), "Run %s has ended, and its environment is still there; see `shakedown recover`.\n", claim.Run)
	}
	if err := cmp.Or(runsErr, loopsErr, leftErr); err != nil {
		return undecided(err)
	} else if asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			Runs  []starter.Listing `json:"runs"`
			Loops []starter.Listing `json:"loops"`
		}{runs, loops})
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTATE\tSTARTED\tWORKFLOW")
	all := slices.Concat(runs, loops)
	slices.SortStableFunc(all, func(a, b starter.Listing) int { return b.Started.Compare(a.Started) })
	for _, run := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", run.Run, run.State, run.Started.Local().Format(time.DateTime), run.WorkflowID)
	}
	return table.Flush()
}

func (o *output) showRun(cmd *cobra.Command, machine *runner.Machine, s *starter.Starter, id string, wait bool) error {
	listing, err := s.Find(cmd.Context(), id)
	if err != nil {
		return err
	} else if listing.IsLoop {
		return o.showLoop(cmd, machine, s, listing, wait)
	}
	request := api.Request{Project: listing.Project, Commit: listing.Commit}
	var result api.Result
	switch {
	case listing.State == starter.Running && !wait:
		return o.showProgress(cmd, s, listing)
	case listing.State == starter.Running:
		result, err = follow(cmd, s, listing.Handle, false)
	default:
		result, err = s.Result(cmd.Context(), listing)
	}
	if result.Run = id; err == nil {
		result, err = s.WithTeardown(cmd.Context(), result, wait)
	}
	if err != nil {
		return undecided(err)
	} else if result.TearingDown {
		fmt.Fprintln(cmd.ErrOrStderr(), "Its namespaces are still being removed; --wait confirms that they are gone.")
	}
	return o.deliver(cmd, machine, s, request, result)
}

func (o *output) showProgress(cmd *cobra.Command, s *starter.Starter, listing starter.Listing) error {
	status, err := s.Status(cmd.Context(), listing.Handle, 0)
	if err != nil {
		return undecided(err)
	} else if o.json {
		return printJSON(cmd.OutOrStdout(), struct {
			starter.Listing
			Progress api.Status `json:"progress"`
		}{listing, status})
	}
	display := progress.New(cmd.OutOrStdout())
	display.Say("Run %s is running. %s", listing.Run, status.Link)
	display.Show(status.Events)
	return nil
}

func (o *output) showLoop(cmd *cobra.Command, machine *runner.Machine, s *starter.Starter, listing starter.Listing, wait bool) error {
	if listing.State != starter.Running || wait {
		if err := o.prepareAttempts(cmd); err != nil {
			return err
		}
		result, err := watchLoop(cmd.Context(), cmd, s, listing.Handle, func() bool { return false })
		if err != nil {
			return undecided(err)
		}
		return o.deliverLoop(cmd, machine, s, result)
	}
	sofar := s.LoopSoFar(cmd.Context(), listing.Handle)
	if o.json {
		return printJSON(cmd.OutOrStdout(), struct {
			starter.Listing
			Progress fixloop.Result `json:"progress"`
		}{listing, sofar})
	}
	view := newLoopView(s, cmd.OutOrStdout())
	defer view.display.Clear()
	view.sayOnce("Loop %s is running.", listing.Run)
	view.show(cmd.Context(), sofar)
	return nil
}
