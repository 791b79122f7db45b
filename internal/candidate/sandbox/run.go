package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/redact"
)

const defaultTimeout = 30 * time.Minute

// A Command describes a program or script to run in the sandbox.
type Command struct {
	// Script is run by sh, with Args as $1 and onwards. With no Script, Args is the program and its arguments.
	Script string
	Args   []string
	// Checkout must be a throwaway copy: a harness that is root hands its files to an unprivileged user.
	Checkout string
	// Dir is the working directory, relative to Checkout.
	Dir string
	// Env holds NAME=value pairs, which override all others.
	Env []string
	// Files maps a variable to the content of a file, whose path the variable will hold.
	Files map[string][]byte
	// Outbox is a directory that the command may write to, and Outputs maps variables to names in it.
	Outbox  string
	Outputs map[string]string
	Stdin   string
	// Ports on the host's loopback are reachable under the same numbers. With any, Go's test results are not reused.
	Ports []int
	// CompilerOnly promises that the command runs none of the candidate's code. It cannot write to the
	// checkout, and uses a cache that the candidate's code never sees.
	CompilerOnly bool
	// Timeout defaults to 30 minutes.
	Timeout time.Duration
	// Output receives the head of stdout and stderr as it comes, and their tail at the end.
	Output io.Writer
	// Secrets are scrubbed from a failed test's name before it is truncated, which could leave half of one.
	Secrets redact.Secrets
	// Tests names those that should be seen to pass.
	Tests []string
}

// A Result is how a command ended. Nothing that it started is still running.
type Result struct {
	// ExitCode is 128 plus the signal's number for a command that was killed.
	ExitCode int
	TimedOut bool
	// FailedTests names the failed tests found in the whole output, including any part left out of the log.
	FailedTests []string
	// UnseenTests are those of the command's Tests that its output did not show to have passed.
	UnseenTests []string
}

// OK reports whether the command succeeded in time.
func (r Result) OK() bool { return r.ExitCode == 0 && !r.TimedOut }

// Run runs a command to its end. An error means that it could not be run, or that ctx ended. A command cannot
// turn its own failure into an error, which would get it retried.
func (s *Sandbox) Run(ctx context.Context, c Command) (Result, error) {
	if err := c.check(); err != nil {
		return Result{}, err
	}
	release, err := useCache(s.cacheFor(c))
	if err != nil {
		return Result{}, fmt.Errorf("prepare the sandbox: %w", err)
	}
	defer release()
	outside, err := s.prepare(c)
	if err != nil {
		return Result{}, fmt.Errorf("prepare the sandbox: %w", err)
	}
	defer removeTree(outside.scratch)
	inside, job := outside, job{Args: c.argv(), Stdin: c.Stdin}
	if s.Isolation() != None {
		inside, job.Confined = sandboxDirectories, true
		job.Ports = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.config.Ports, c.Ports))))
	}
	job.Dir = filepath.Join(inside.checkout, c.Dir)
	job.Env = s.environment(c, inside)

	limited, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, defaultTimeout))
	defer cancel()
	output, tests := newBounded(c.Output), &testScanner{secrets: c.Secrets, unseen: slices.Clone(c.Tests)}
	code, err := s.start(limited, job, outside, c.CompilerOnly, io.MultiWriter(output, tests))
	output.flush()
	switch {
	case ctx.Err() != nil:
		return Result{}, ctx.Err()
	case err != nil:
		return Result{}, err
	}
	failed := tests.finish()
	return Result{ExitCode: code, TimedOut: code != 0 && limited.Err() != nil, FailedTests: failed, UnseenTests: tests.unseen}, nil
}

// start runs a job under the sandbox's isolation, and returns its exit code.
func (s *Sandbox) start(ctx context.Context, j job, outside directories, readOnly bool, output io.Writer) (int, error) {
	self, err := os.Executable()
	if err == nil && j.Confined && os.Geteuid() == 0 {
		err = outside.chownToNobody()
	}
	switch gateway := newGateway(s.config.Denied); {
	case err != nil:
		return 0, fmt.Errorf("prepare the sandbox: %w", err)
	case s.engine != nil:
		return s.engine.run(ctx, s.mounts(outside, readOnly), j, gateway, output)
	case s.bwrap != "":
		return launch(ctx, bubblewrapArgs(s.bwrap, self, s.mounts(outside, readOnly)), j, gateway, output)
	default:
		return launch(ctx, []string{self}, j, gateway, output)
	}
}

func (c Command) check() error {
	if c.Script == "" && len(c.Args) == 0 {
		return errors.New("the command is empty")
	}
	if info, err := os.Stat(c.Checkout); err != nil || !info.IsDir() {
		return fmt.Errorf("the checkout %q is not a directory", c.Checkout)
	}
	if c.Dir != "" && !filepath.IsLocal(c.Dir) {
		return fmt.Errorf("the working directory %q is outside the checkout", c.Dir)
	}
	return nil
}

func (c Command) argv() []string {
	if c.Script != "" {
		return append([]string{"/bin/sh", "-c", c.Script, "sh"}, c.Args...)
	}
	// The shell looks the program up in the command's own PATH, and exits with 127 if it is missing.
	return append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, c.Args...)
}
