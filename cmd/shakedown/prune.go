package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/run/retention"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/starter"
)

func pruneCommand() *cobra.Command {
	var runs, days int
	var caches bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Free the disk that old runs, loops, drafts and caches take",
		Long: `Prune applies the settings' retention now, as a worker does after every run. Its flags remove more.
An old run keeps its evidence, and loses its logs, traffic and reports. Keys, unfinished runs and
unfinished journals always stay, and so does evidence unless --evidence-days says otherwise.`,
		Example: `  shakedown prune --runs 0 --caches   keep little but evidence
  shakedown prune --evidence-days 365`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if given := cmd.Flags().Changed; runs < 0 || given("evidence-days") && (days < 1 || days > mostDays) {
				return fmt.Errorf("--runs cannot be below 0, and --evidence-days must be from 1 to %d", mostDays)
			}
			return connected(cmd, func(machine *runner.Machine, s *starter.Starter) error {
				settings, err := machine.Home.Settings()
				if err != nil {
					return err
				}
				policy := retention.PolicyOf(settings.Retention)
				if policy.Evidence = time.Duration(days) * 24 * time.Hour; cmd.Flags().Changed("runs") {
					policy.Runs, policy.Loops = runs, min(runs, policy.Loops)
				}
				if caches {
					policy.CacheBytes, policy.Projects = 0, 0
				}
				if _, err := s.ActiveAfterTeardowns(cmd.Context()); err != nil {
					return undecided(err)
				}
				pruner := retention.Pruner{Policy: policy, Store: machine.Store, Clusters: machine.Clusters, Now: time.Now()}
				if pruner.InUse, err = s.InUse(cmd.Context()); err != nil {
					return undecided(err)
				}
				freed, err := pruner.All(cmd.Context())
				err = errors.Join(err, s.Forget(cmd.Context(), freed.Runs))
				size := func(bytes int64) string { return units.HumanSize(float64(bytes)) }
				fmt.Fprintf(cmd.OutOrStdout(), "Pruned %s, and evicted %s from the warm cluster.\nFreed %s of runs and loops, %s of drafts, %s of images and %s of tools' caches.\n",
					report.Plural(len(freed.Runs), "run"), report.Plural(freed.Evicted, "image"), size(freed.Records), size(freed.Drafts), size(freed.Images), size(freed.Tools))
				return undecided(err)
			})
		},
	}
	cmd.Flags().IntVar(&runs, "runs", 0, "leave only the newest `N` runs and loops whole (default: the settings' retention.runs)")
	cmd.Flags().BoolVar(&caches, "caches", false, "empty the caches of images, tools and drafts, except for what is in use")
	cmd.Flags().IntVar(&days, "evidence-days", 0, "also delete the evidence of pruned runs that are more than `N` days old")
	return cmd
}

// mostDays keeps an age within a time.Duration.
const mostDays = 36500
