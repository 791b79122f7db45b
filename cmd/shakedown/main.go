// Command shakedown qualifies a commit of a distributed application.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/progress"
)

func main() {
	// Both packages start this program again in another role, and do not return in that case.
	native.Init()
	sandbox.Init()
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	stdout, stderr = progress.Sanitize(stdout), progress.Sanitize(stderr)
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitPassed
	}
	exit, known := errors.AsType[exitError](err)
	if !known {
		exit = exitError{code: exitUsage, cause: err}
	}
	if exit.cause != nil {
		fmt.Fprintln(stderr, "shakedown:", exit.cause)
	}
	return exit.code
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "shakedown",
		Short: "Qualify a commit: CI, a throwaway Kubernetes deployment, e2e tests, chaos, a signed report",
		Long: `Shakedown qualifies a commit: it runs its CI, deploys it to a throwaway Kubernetes cluster,
runs its end-to-end tests, breaks it in reviewed ways, and signs the verdict.

Exit codes: 0 passed, 1 failed, 2 bad usage or input, 3 inconclusive, 4 refused.`,
		Example: `  shakedown doctor       check this machine
  shakedown init         describe the application in this repository
  shakedown run --draft  try it
  shakedown explore      search it for defects
  shakedown review       sign its contract
  shakedown run          qualify HEAD`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(),
		exploreCommand(),
		verifyCommand(),
		statusCommand(),
		cancelCommand(),
		reportCommand(),
		logsCommand(),
		traceCommand(),
		recoverCommand(),
		pruneCommand(),
		upCommand(),
		downCommand(),
		workerCommand(),
		serveCommand(),
		localStackCommand(),
		initCommand(),
		validateCommand(),
		rehearseCommand(),
		reviewCommand(),
		doctorCommand(),
		improveCommand(),
		mcpCommand(),
	)
	registerCompletions(root)
	return root
}

const (
	exitPassed       = 0
	exitFailed       = 1
	exitUsage        = 2
	exitInconclusive = 3
	exitRefused      = 4
)

// An exitError ends the program with a code of its own. Any other error is bad usage or input.
type exitError struct {
	code int
	// cause is nil where the command has already said everything.
	cause error
}

func (e exitError) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.cause) }

// undecided gives an error the exit code for inconclusive, for a failure that the user's input did not cause.
func undecided(err error) error {
	if err == nil {
		return nil
	}
	return exitError{code: exitInconclusive, cause: err}
}

// exitFor returns the error that makes the program exit with the verdict's code.
func exitFor(v verdict.Verdict) error {
	switch v {
	case verdict.Passed:
		return nil
	case verdict.Failed:
		return exitError{code: exitFailed}
	case verdict.Refused:
		return exitError{code: exitRefused}
	default:
		return exitError{code: exitInconclusive}
	}
}
