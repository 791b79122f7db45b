package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/run/recovery"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/starter"
)

func recoverCommand() *cobra.Command {
	var keep, discard, abandoned bool
	cmd := &cobra.Command{
		Use:   "recover [RUN]",
		Short: "Finish a rollback from a run's journal, and remove its environment",
		Long: `Recover restores the faults of a run whose workflow is gone or whose rollback failed. It acts on
that run's exact journals, checks every identity first, and then removes the environment.
With no RUN it lists what is unfinished, and the clusters and namespaces of this installation that no
run explains, and changes nothing.

It exits 4 for a journal that is torn, edited or foreign, and 3 for a fault that would not go.`,
		Example: `  shakedown recover
  shakedown recover courier-1a2b3c4-5d6e7f --keep`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if abandoned && len(args) > 0 {
				return errors.New("--abandoned takes no RUN: it removes what no run explains")
			} else if (keep || discard) && len(args) == 0 {
				return errors.New("--keep and --discard need a RUN; `shakedown recover` lists them")
			}
			return connected(cmd, func(machine *runner.Machine, s *starter.Starter) error {
				active, err := s.ActiveAfterTeardowns(cmd.Context())
				if err != nil {
					return undecided(err)
				} else if abandoned {
					return undecided(removeAbandoned(cmd, machine))
				} else if len(args) == 0 {
					return undecided(errors.Join(listUnfinished(cmd, machine, active), listAbandoned(cmd, machine)))
				} else if isAmong(active, args[0]) {
					return exitError{code: exitRefused, cause: fmt.Errorf("run %s is still in progress; `shakedown cancel %[1]s` restores and removes it", args[0])}
				}
				return recoverRun(cmd, machine, args[0], keep, discard)
			})
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "restore, and leave the environment for inspection")
	cmd.Flags().BoolVar(&discard, "discard", false, "read no journal, and only remove the environment, on proof of ownership")
	cmd.Flags().BoolVar(&abandoned, "abandoned", false, "remove the clusters and namespaces that no run explains, on proof of ownership")
	cmd.MarkFlagsMutuallyExclusive("keep", "discard", "abandoned")
	return cmd
}

func recoverRun(cmd *cobra.Command, machine *runner.Machine, id string, keep, discard bool) error {
	if _, err := machine.Lookup(id); err != nil {
		return err
	} else if machine.Finished(id) {
		fmt.Fprintf(cmd.OutOrStdout(), "%s: it left nothing behind\n", id)
		return nil
	}
	run, err := machine.Run(id)
	if err != nil {
		return undecided(err)
	}
	if !discard {
		if err := restoreAll(cmd, run); err != nil || keep {
			return err
		}
	}
	if err := machine.Discard(cmd.Context(), id); err != nil {
		return undecided(err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s: its environment is gone\n", id)
	return nil
}

func isAmong(claims []store.Claim, run string) bool {
	return slices.ContainsFunc(claims, func(c store.Claim) bool { return c.Run == run })
}

// restoreAll tries every fault, whatever becomes of the others.
func restoreAll(cmd *cobra.Command, run *runner.Run) error {
	pending, err := recovery.Pending(run.Files)
	if _, bad := errors.AsType[recovery.BadJournal](err); bad {
		return exitError{code: exitRefused, cause: fmt.Errorf("%w; --discard removes the environment without reading it", err)}
	} else if err != nil || len(pending) == 0 {
		return undecided(err)
	}
	// The faults of a cluster that has stopped went with it.
	if running, err := run.Cluster.Running(cmd.Context()); err != nil || !running {
		return undecided(err)
	}
	var errs []error
	for _, p := range pending {
		unchecked, err := run.Recover(cmd.Context(), p)
		if err != nil {
			errs = append(errs, fmt.Errorf("restore %s: %w", p.FaultID, err))
			continue
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s: restored, from %s\n", p.FaultID, p.State)
		if unchecked {
			fmt.Fprintln(cmd.OutOrStdout(), "  its restore probes succeeded; `restored` was not checked, since the run's checkout cannot be read")
		}
	}
	if len(errs) > 0 {
		errs = append(errs, errors.New("the environment was kept; --discard removes it as it is"))
	}
	return undecided(errors.Join(errs...))
}

func listUnfinished(cmd *cobra.Command, machine *runner.Machine, active []store.Claim) error {
	claims, err := machine.Unfinished()
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if len(claims) == 0 {
		fmt.Fprintln(out, "Nothing is unfinished.")
	}
	for _, claim := range claims {
		if isAmong(active, claim.Run) {
			fmt.Fprintf(out, "%s: in progress\n", claim.Run)
			continue
		}
		run, err := machine.Lookup(claim.Run)
		if err != nil {
			return err
		}
		if until := run.Expires(); !until.IsZero() {
			fmt.Fprintf(out, "%s: kept until %s; `shakedown recover %[1]s` removes it now\n", claim.Run, until.Local().Format(time.DateTime))
			continue
		}
		fmt.Fprintf(out, "%s: left its environment behind; run `shakedown recover %[1]s`\n", claim.Run)
		pending, err := recovery.Pending(run)
		if err != nil {
			fmt.Fprintf(out, "  %v\n", err)
		}
		for _, p := range pending {
			fmt.Fprintf(out, "  %s: its fault stands at %s\n", p.FaultID, p.State)
		}
	}
	return nil
}

func listAbandoned(cmd *cobra.Command, machine *runner.Machine) error {
	orphans, err := recovery.Abandoned(cmd.Context(), machine.Store, machine.Clusters)
	for _, orphan := range orphans {
		fmt.Fprintf(cmd.OutOrStdout(), "%s: abandoned; run `shakedown recover --abandoned`\n", orphan)
	}
	return err
}

func removeAbandoned(cmd *cobra.Command, machine *runner.Machine) error {
	orphans, err := recovery.Abandoned(cmd.Context(), machine.Store, machine.Clusters)
	if err != nil {
		return err
	} else if len(orphans) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "Nothing is abandoned.")
	}
	var removing sync.WaitGroup
	errs := make([]error, len(orphans))
	for i, orphan := range orphans {
		removing.Go(func() { errs[i] = orphan.Remove(cmd.Context(), machine.Clusters) })
	}
	removing.Wait()
	for i, orphan := range orphans {
		if errs[i] == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: removed\n", orphan)
		}
	}
	return errors.Join(errs...)
}
