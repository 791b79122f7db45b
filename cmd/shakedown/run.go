package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/run/store"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenarios"
	"github.com/shakedown/shakedown/starter"
)

type runOptions struct {
	request api.Request
	output
	detach      bool
	quietPeriod time.Duration
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [REPO]",
		Short: "Qualify a commit",
		Long: `Run takes a commit through checkout, CI, build, deploy, e2e, chaos, report and teardown.
REPO is a directory or a git URL, by default the current directory.

With no Temporal configured, it starts its own, with a worker. Run again after a crash, it resumes.
Ctrl-C restores any fault, signs what was seen, and tears down.`,
		Example: `  shakedown run                              qualify HEAD
  shakedown run --draft --scenario baseline  try the working tree, with no review
  shakedown run URL --commit SHA --out out   qualify a pushed commit, and keep the reports`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.request.Commit, "commit", "", "the `revision` to qualify (default HEAD)")
	flags.StringArrayVar(&o.request.Scenarios, "scenario", nil, "run only this scenario; may be repeated; never qualifies")
	flags.BoolVar(&o.request.Draft, "draft", false, "try the working tree and an unreviewed contract; never qualifies")
	flags.IntVar(&o.request.Repeat, "repeat", 0, "run each scenario `N` times; all must pass")
	flags.DurationVar(&o.request.Keep, "keep", 0, "leave the namespace of an experiment that did not pass, with its faults undone, for this long")
	flags.Lookup("keep").NoOptDefVal = "2h"
	o.flags(cmd)
	clusterFlags(cmd, &o.request)
	flags.StringVar(&o.request.GitHub, "github", "", "set the commit's status in this `owner/name`, with the worker's token")
	flags.DurationVar(&o.quietPeriod, "quiet-period", 0, "with --draft, how long to watch for late effects (default: each scenario's converge.quiet)")
	flags.BoolVar(&o.detach, "detach", false, "print the run's ID and return; follow it with status RUN --wait")
	return cmd
}

func clusterFlags(cmd *cobra.Command, request *api.Request) {
	providerFlag(cmd, &request.Provider)
	cmd.Flags().IntVar(&request.Parallel, "parallel", 0, "how many experiments run at once (default: what the machine can carry)")
}

func providerFlag(cmd *cobra.Command, provider *string) {
	cmd.Flags().StringVar(provider, "provider", provision.Auto, "the cluster: auto, k3d or native")
	_ = cmd.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(providers, cobra.ShellCompDirectiveNoFileComp))
}

var providers = []string{provision.Auto, provision.K3d, provision.Native}

func checkProvider(name string) error {
	if name != "" && !slices.Contains(providers, name) {
		return fmt.Errorf("there is no provider %q; write auto, k3d or native", name)
	}
	return nil
}

func (o *runOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.prepare(cmd); err != nil {
		return err
	}
	if cmd.Flags().Changed("repeat") && o.request.Repeat == 0 {
		return fmt.Errorf("--repeat must be from 1 to %d", api.MaxRepeat)
	} else if _, err := time.ParseDuration(projectRoot(args)); err == nil && o.request.Keep > 0 {
		return fmt.Errorf("write the time as --keep=%s", args[0])
	}
	if cmd.Flags().Changed("quiet-period") {
		o.request.QuietPeriod = &o.quietPeriod
	}
	request, err := resolve(cmd, args, o.request)
	if err != nil {
		return err
	}
	return traced(cmd, "shakedown "+cmd.Name(), func() error {
		return connected(cmd, func(machine *runner.Machine, s *starter.Starter) error {
			if err := closeStranded(cmd, machine, s, request); err != nil {
				return undecided(err)
			}
			handle, err := s.Start(cmd.Context(), request)
			if err != nil {
				return undecided(err)
			}
			if o.detach {
				return o.printStarted(cmd, request.RunID(handle.Execution), handle)
			}
			result, err := follow(cmd, s, handle, true)
			if err != nil {
				return undecided(err)
			}
			result.Run = request.RunID(handle.Execution)
			if request.Rehearse && result.Signed {
				if err := checkRehearsal(cmd, s, result); err != nil {
					return undecided(err)
				}
			}
			return o.deliver(cmd, machine, s, request, result)
		})
	})
}

// closeStranded ends the run that this one would resume, if its cluster has gone, as after a reboot.
func closeStranded(cmd *cobra.Command, machine *runner.Machine, s *starter.Starter, request api.Request) error {
	unfinished, err := machine.Unfinished()
	for _, claim := range unfinished {
		run, err := machine.Lookup(claim.Run)
		if err != nil || claim.WorkflowID != request.WorkflowID() || !machine.Clusters.For(run).Gone(cmd.Context()) {
			continue
		}
		if active, err := s.Active(cmd.Context()); err != nil {
			return err
		} else if slices.ContainsFunc(active, func(c store.Claim) bool { return c.Execution == claim.Execution }) {
			fmt.Fprintf(cmd.ErrOrStderr(), "The cluster of run %s is gone, as after a reboot. Closing that run, and starting afresh.\n", claim.Run)
			return s.Abandon(cmd.Context(), starter.Handle{WorkflowID: claim.WorkflowID, Execution: claim.Execution})
		}
	}
	return err
}

// resolve reads the commit and its contract, and gets this machine ready if the run will happen here.
func resolve(cmd *cobra.Command, args []string, asked api.Request) (api.Request, error) {
	ctx := cmd.Context()
	if err := checkProvider(asked.Provider); err != nil {
		return asked, err
	} else if asked.Parallel < 0 || cmd.Flags().Changed("parallel") && asked.Parallel == 0 {
		return asked, errors.New("--parallel must be at least 1")
	}
	machine, err := thisMachine(cmd)
	if err != nil {
		return asked, err
	}
	asked.Repository = projectRoot(args)
	if dirty, _ := git.Dirty(ctx, asked.Repository); dirty && asked.Commit == "" && !asked.Draft {
		fmt.Fprintln(cmd.ErrOrStderr(), "The working tree has changes that are not committed. This run takes HEAD; --draft would take them too.")
	}
	request, err := starter.Resolve(ctx, machine.Home, asked)
	if refused, ok := errors.AsType[project.Refused](err); ok && slices.ContainsFunc(refused.Refusals, refusesObject) {
		return asked, exitError{code: exitRefused, cause: fmt.Errorf("%s\n%w", verdict.ObjectRefused, err)}
	} else if finding, ok := verdict.AsFinding(err); ok && finding.Code.Verdict() == verdict.Refused {
		return asked, exitError{code: exitRefused, cause: fmt.Errorf("%w\n%s", err, finding.Code.NextStep())}
	} else if _, invalid := errors.AsType[scenarios.Problems](err); invalid {
		return asked, explainLoad(cmd, err)
	} else if err != nil {
		return asked, err
	}
	if _, shared, err := starter.Configured(); err != nil || shared || request.Rehearse {
		return request, err
	}
	return request, undecided(machine.Clusters.Equip(ctx, request.Provider))
}

// refusesObject distinguishes an object that we decline to deploy from a mistake in the project file.
func refusesObject(r manifest.Refusal) bool { return r.File != scenarios.ProjectFile }

// traced makes the command the root of the run's trace, or a child of the CI job's.
func traced(cmd *cobra.Command, name string, work func() error) error {
	shutdown, err := telemetry.Setup(cmd.Context(), version())
	if err != nil {
		return err
	}
	// A collector's outage must not change the exit code.
	defer func() { _ = shutdown() }()
	if name != "" {
		ctx, span := telemetry.Tracer().Start(telemetry.FromEnv(cmd.Context()), name)
		defer span.End()
		cmd.SetContext(ctx)
	}
	return work()
}

func (o *runOptions) printStarted(cmd *cobra.Command, run string, handle starter.Handle) error {
	if o.json {
		return printJSON(cmd.OutOrStdout(), struct {
			Run string `json:"run"`
			starter.Handle
		}{run, handle})
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), run)
	return err
}
