package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/starter"
)

func cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel [RUN]",
		Short: "Stop a run or a fix loop, restoring its faults",
		Long: `Cancel asks a run to stop, and waits until it has restored its faults, signed what it saw and
torn down. A fix loop stops its agent too, and keeps its branch.
With no RUN, there must be exactly one in progress.`,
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
				if listing.IsLoop {
					result, err := watchLoop(cmd.Context(), cmd, s, listing.Handle, func() bool { return true })
					if err == nil {
						fmt.Fprintf(cmd.OutOrStdout(), "%s ended %s: %s\n", listing.Run, result.Stop, redact.Line(result.Reason))
					}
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
