package main

import (
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/starter"
)

func statusCommand() *cobra.Command {
	var o output
	var wait bool
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "List runs, or show one",
		Long: `Status lists the newest runs, or shows how far one has come. For a run that has ended it
prints the result and exits with the run's code; one in progress exits 0.`,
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
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run to its end")
	return cmd
}

func listRuns(cmd *cobra.Command, s *starter.Starter, asJSON bool) error {
	runs, err := s.List(cmd.Context(), 50)
	if err != nil {
		return undecided(err)
	} else if asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			Runs []starter.Listing `json:"runs"`
		}{runs})
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTATE\tSTARTED\tWORKFLOW")
	for _, run := range runs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", run.Run, run.State, run.Started.Local().Format(time.DateTime), run.WorkflowID)
	}
	return table.Flush()
}

func (o *output) showRun(cmd *cobra.Command, machine *runner.Machine, s *starter.Starter, id string, wait bool) error {
	listing, err := s.Find(cmd.Context(), id)
	if err != nil {
		return err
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
	if err != nil {
		return undecided(err)
	}
	result.Run = id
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

func cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel [RUN]",
		Short: "Stop a run, restoring its faults",
		Long: `Cancel asks a run to stop, and waits until it has restored its faults, signed what it saw and
torn down. With no RUN, there must be exactly one in progress.`,
		Example: "  shakedown cancel courier-1a2b3c4-5d6e7f",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return connected(cmd, func(_ *runner.Machine, s *starter.Starter) error {
				listing, err := s.FindRunning(cmd.Context(), args)
				if err != nil {
					return err
				}
				if err := s.Cancel(cmd.Context(), listing.Handle); err != nil {
					return undecided(err)
				}
				result, err := follow(cmd, s, listing.Handle, false)
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "%s ended %s\n", listing.Run, redact.Line(result.Headline))
				}
				return undecided(err)
			})
		},
	}
}
