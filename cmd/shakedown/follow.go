package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/starter"
)

// follow shows a run until it ends. If this command owns the run, the first interrupt cancels it.
func follow(cmd *cobra.Command, s *starter.Starter, handle starter.Handle, ours bool) (api.Result, error) {
	display := progress.New(cmd.ErrOrStderr())
	defer display.Clear()
	ctx, cancelling := cmd.Context(), func() bool { return false }
	if ours {
		var stop func()
		ctx, cancelling, stop = cancelOnInterrupt(ctx, s, handle)
		defer stop()
	}
	var introduced, warned bool
	result, err := s.Follow(ctx, handle, func(status api.Status) {
		if status.Run != "" && !introduced {
			introduced = true
			display.Say("Run %s", status.Run)
			if status.Link != "" {
				display.Say("Watch it at %s", status.Link)
			}
		}
		if cancelling() && !warned {
			warned = true
			display.Say("Cancelling: restoring any fault, then tearing down. Interrupt again to leave that to the worker.")
		}
		display.Show(status.Events)
	}, func(why string) { display.Say("%s", why) })
	if ctx.Err() != nil {
		return result, errors.New("left the run to its worker; `shakedown status` shows it")
	}
	return result, err
}

// cancelOnInterrupt cancels the workflow at the first signal, and the returned context at the second.
func cancelOnInterrupt(ctx context.Context, s *starter.Starter, handle starter.Handle) (_ context.Context, cancelling func() bool, stop func()) {
	ctx, leave := context.WithCancel(ctx)
	var interrupted atomic.Bool
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	nextSignal := func() bool {
		select {
		case <-signals:
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		defer leave()
		if nextSignal() {
			interrupted.Store(true)
			go s.CancelWithRetry(ctx, handle)
			nextSignal()
		}
	}()
	return ctx, interrupted.Load, func() {
		signal.Stop(signals)
		leave()
	}
}
