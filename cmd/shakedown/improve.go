package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/agent/workspace"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/starter"
)

type improveOptions struct {
	request fixloop.Request
	command string
	output
}

func improveCommand() *cobra.Command {
	var o improveOptions
	cmd := &cobra.Command{
		Use:   "improve --agent 'COMMAND' [REPO]",
		Short: "Let a coding agent fix a commit until it qualifies",
		Long: `Improve qualifies a commit. When it fails, COMMAND runs in a sandboxed clone of its own, with a brief on
stdin and in the file $SHAKEDOWN_BRIEF. Its change is committed on a new branch, and the same scenario
runs again. When that passes, the commit that failed must fail it again, as a control. Then the whole
contract runs, and only that can qualify.

The loop stops when the agent changes the contract or changes nothing, when a run cannot be trusted,
or when it runs out of attempts or time. It never pushes, and never changes your branch or your files.
After a crash, the same command resumes the loop. The agent sees only the variables and paths that are
listed under "agent" in the settings.`,
		Example: `  shakedown improve --agent 'pi --print "Follow this brief."' --scenario response-lost
  shakedown improve --agent ./scripts/fix.sh --attempts 5 --timeout 4h --out out`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.command, "agent", "", "the agent's `command`, which sh runs in the clone")
	flags.StringVar(&o.request.First.Commit, "commit", "", "the `revision` to start from (default HEAD)")
	flags.StringArrayVar(&o.request.First.Scenarios, "scenario", nil, "start with this scenario rather than the whole contract")
	flags.StringArrayVar(&o.request.First.Findings, "finding", nil, "also mend what the search in this `run` found; may be repeated")
	flags.IntVar(&o.request.Attempts, "attempts", 3, "how many turns the agent gets")
	flags.IntVar(&o.request.Tries, "tries", 3, "how often in each turn the agent may run the failing scenario itself, with $SHAKEDOWN_TRY")
	flags.DurationVar(&o.request.Timeout, "timeout", 2*time.Hour, "the time limit of the whole loop")
	o.flags(cmd)
	flags.Lookup("out").Usage = "the `directory` for each attempt's evidence and reports (default: the loop's own, under SHAKEDOWN_HOME)"
	clusterFlags(cmd, &o.request.First)
	return cmd
}

func (o *improveOptions) run(cmd *cobra.Command, args []string) (err error) {
	if err := o.prepareAttempts(cmd); err != nil {
		return err
	} else if strings.TrimSpace(o.command) == "" {
		return errors.New("--agent needs the agent's command; docs/guides/agents.md has examples")
	} else if err := o.request.Check(); err != nil {
		return err
	}
	o.request.Agent = fixloop.Digest(o.command)
	if o.request.First, err = resolve(cmd, args, o.request.First); err != nil {
		return err
	}
	return traced(cmd, "shakedown improve", func() error {
		return connected(cmd, func(machine *runner.Machine, s *starter.Starter) error {
			if s.IsLocal() {
				if err := workspace.AllowAgent(machine.Home, o.command); err != nil {
					return undecided(err)
				}
			}
			handle, acknowledge, err := s.StartLoop(cmd.Context(), o.request)
			if err != nil {
				return undecided(err)
			}
			result, err := followLoop(cmd, s, handle, acknowledge)
			if err != nil {
				return undecided(err)
			}
			defer acknowledge()
			return o.deliverLoop(cmd, machine, s, result)
		})
	})
}

// followLoop shows a loop until it ends. The first interrupt cancels it.
func followLoop(cmd *cobra.Command, s *starter.Starter, handle starter.Handle, acknowledge func()) (fixloop.Result, error) {
	ctx, cancelling, stop := cancelOnInterrupt(cmd.Context(), s, handle)
	defer stop()
	result, err := watchLoop(ctx, cmd, s, handle, cancelling)
	if err != nil {
		// There is no result to collect later. A loop that is still running is found again by its workflow ID.
		acknowledge()
	}
	if ctx.Err() != nil {
		return result, errors.New("left the loop to its worker, which is ending it")
	}
	return result, err
}
