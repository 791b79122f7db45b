package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/starter"
)

func upCommand() *cobra.Command {
	var provider string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Keep Temporal, its UI, a worker and a cluster warm between runs",
		Long: `Up starts what a run needs, and leaves it running until ` + "`shakedown down`" + `. Runs then share the
cluster, each experiment still in a new namespace. The worker keeps this command's environment.
With a shared Temporal configured, it only warms the cluster for this machine's worker.`,
		Example: "  shakedown up && shakedown run --draft --scenario baseline",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkProvider(provider); err != nil {
				return err
			}
			return connected(cmd, func(machine *runner.Machine, s *starter.Starter) error {
				c, err := machine.Clusters.WarmUp(cmd.Context(), provider)
				if err != nil {
					return undecided(err)
				}
				if s.IsLocal() {
					fmt.Fprintln(cmd.OutOrStdout(), "Temporal UI:", s.UI())
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Cluster:     %s (%s)\nKubeconfig:  %s\n", c.Name, c.Provider, c.Kubeconfig)
				return nil
			})
		},
	}
	providerFlag(cmd, &provider)
	return cmd
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "down",
		Short:   "Remove what `up` keeps warm",
		Long:    "Down removes the warm cluster and what `run --keep` has left, and stops the local Temporal and worker.\nEvidence, logs and keys stay.",
		Example: "  shakedown down",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var stack *daemon.Stack
			err := connected(cmd, func(machine *runner.Machine, s *starter.Starter) error {
				if s.IsLocal() {
					stack = new(daemon.At(machine.Home))
				}
				active, err := s.ActiveAfterTeardowns(cmd.Context())
				if err == nil && len(active) > 0 {
					return exitError{code: exitRefused, cause: fmt.Errorf("run %s is in progress; wait for it, or stop it with `shakedown cancel %[1]s`", active[0].Run)}
				} else if err != nil {
					return undecided(err)
				}
				for _, kept := range machine.Expiring() {
					if err := machine.Discard(cmd.Context(), kept.Run); err != nil {
						return undecided(err)
					}
				}
				return undecided(machine.Clusters.CoolDown(cmd.Context()))
			})
			ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Second)
			defer cancel()
			if err == nil && stack != nil && !stack.AwaitEnd(ctx) {
				fmt.Fprintln(cmd.ErrOrStderr(), "The local Temporal is still in use. It will stop by itself when it is not.")
			}
			return err
		},
	}
}
