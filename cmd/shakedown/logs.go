package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func logsCommand() *cobra.Command {
	var only []string
	cmd := &cobra.Command{
		Use:   "logs [RUN]",
		Short: "Read a run's scrubbed logs",
		Long: `Logs prints the output of a run's commands, the harness's own errors, and for whatever did not pass
every container's lines, in one order of time with the faults. Known secrets are scrubbed. Logs never
leave the machine that did the run, so read them there. The default is its newest run.`,
		Example: `  shakedown logs --only ci
  shakedown logs courier-1a2b3c4-5d6e7f --only worker-deleted`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := wholeRun(cmd, args)
			if err != nil {
				return err
			}
			logs, err := run.Logs()
			if err != nil {
				return undecided(err)
			}
			var names []string
			for _, log := range logs {
				names = append(names, log.Name)
				if len(only) == 0 || slices.Contains(only, log.Name) {
					fmt.Fprintf(cmd.OutOrStdout(), "==> %s <==\n%s\n", log.Name, log.Text)
				}
			}
			for _, name := range only {
				if !slices.Contains(names, name) {
					return fmt.Errorf("run %s has no log %q; it has: %s", run.Run, name, strings.Join(names, ", "))
				}
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&only, "only", nil, "print only this stage's or experiment's log; may be repeated")
	return cmd
}
