package main

import (
	"fmt"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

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
