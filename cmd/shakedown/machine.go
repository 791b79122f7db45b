package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/starter"
)

// release is set by the linker for an archive.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok {
		return info.Main.Version
	}
	return release
}

// thisMachine opens the installation. Bad settings stop every command before it starts anything.
func thisMachine(cmd *cobra.Command) (*runner.Machine, error) {
	h, err := home.Find()
	if err != nil {
		return nil, err
	}
	if _, err := h.Settings(); err != nil {
		return nil, err
	}
	machine, err := runner.NewMachine(h, cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	machine.Version = version()
	return machine, nil
}

// connected runs a command's work with a connection to Temporal.
func connected(cmd *cobra.Command, work func(*runner.Machine, *starter.Starter) error) error {
	machine, err := thisMachine(cmd)
	if err != nil {
		return err
	}
	s, err := starter.Connect(cmd.Context(), machine.Store, machine.Progress)
	if err != nil {
		return undecided(err)
	}
	defer s.Close()
	return work(machine, s)
}

// wholeRun is heldRun for a command that needs more than the evidence.
func wholeRun(cmd *cobra.Command, args []string) (*store.Run, error) {
	run, err := heldRun(cmd, args)
	if err == nil && run.Pruned() {
		err = fmt.Errorf("run %s has been pruned to its evidence, which `shakedown report` shows; retention.runs in the settings keeps more runs whole", run.Run)
	}
	return run, err
}

// heldRun finds a run on this machine: the one named, or else the newest.
func heldRun(cmd *cobra.Command, args []string) (*store.Run, error) {
	machine, err := thisMachine(cmd)
	if err != nil {
		return nil, err
	}
	if len(args) > 0 {
		return machine.Lookup(args[0])
	}
	runs, err := machine.Runs()
	if err != nil {
		return nil, err
	} else if len(runs) == 0 {
		return nil, errors.New("this machine has no runs yet; start one with `shakedown run`")
	}
	return machine.Lookup(runs[0].Run)
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
