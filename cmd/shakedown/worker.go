package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/starter"
	"github.com/shakedown/shakedown/worker"
)

func workerCommand() *cobra.Command {
	var options worker.Options
	var provider, address string
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take runs from a shared Temporal",
		Long: `Worker joins the Temporal that TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and
TEMPORAL_TLS_* name, and qualifies commits on this machine. On SIGTERM it takes no more runs and
finishes those it has. A second signal stops it at once; started again, it resumes them.

A run stays with the build that began it. New runs go to the build whose worker started last.`,
		Example: "  TEMPORAL_ADDRESS=temporal.example.com:7233 shakedown worker --runs 2",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkProvider(provider); err != nil {
				return err
			} else if options.Runs < 1 || options.LostAfter <= 0 {
				return errors.New("--runs and --lost-after must be above zero")
			}
			if address != "" {
				var err error
				if options.Listener, err = listenForPeers(address); err != nil {
					return fmt.Errorf("--listen: %w", err)
				}
			}
			return traced(cmd, "", func() error { return serveWorker(cmd, provider, options) })
		},
	}
	providerFlag(cmd, &provider)
	cmd.Flags().StringVar(&address, "listen", "", "the `HOST:PORT` at which other workers reach this one, so that they can assist its searches")
	cmd.Flags().IntVar(&options.Runs, "runs", 1, "how many runs it takes at once")
	cmd.Flags().DurationVar(&options.LostAfter, "lost-after", 5*time.Minute, "how long its runs wait for it to come back before they end inconclusive")
	return cmd
}

func listenForPeers(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	} else if resolved.IP == nil || resolved.IP.IsUnspecified() {
		return nil, errors.New("other workers dial this very address, so name the host, as in worker-1.internal:7235")
	}
	return net.Listen("tcp", resolved.String())
}

func serveWorker(cmd *cobra.Command, provider string, options worker.Options) error {
	connection, shared, err := starter.Configured()
	if err != nil {
		return err
	} else if !shared {
		return errors.New("no Temporal is configured; set TEMPORAL_ADDRESS, or use `shakedown up` for a local one")
	}
	machine, err := thisMachine(cmd)
	if err != nil {
		return err
	}
	release, err := worker.Own(machine)
	if err != nil {
		return err
	}
	defer release()
	machine.Shared, machine.Clusters.Default, machine.Temporal = true, provider, connection.HostPort
	settings, err := machine.Home.Settings()
	if err != nil {
		return err
	}
	if options.Build, err = daemon.BuildID(); err != nil {
		return err
	}
	options.Namespace, options.UI = connection.Namespace, settings.TemporalUI

	working, stop := untilSignal(cmd.Context())
	defer stop()
	// A worker that could make no cluster would take runs only to waste them.
	if err := machine.Clusters.Equip(working, provider); err != nil {
		return undecided(err)
	}
	temporal, err := starter.Dial(working, connection, serviceLog(cmd))
	if err != nil {
		return undecided(err)
	}
	defer temporal.Close()
	w, err := worker.Start(working, machine, temporal, options)
	if err != nil {
		return undecided(err)
	}
	defer w.Stop()
	slog.Info("taking runs", "machine", machine.ID, "build", options.Build, "runs", options.Runs)
	<-working.Done()

	draining, stopDraining := untilSignal(cmd.Context())
	defer stopDraining()
	slog.Info("draining")
	w.Drain(draining)
	return nil
}

func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// serviceLog sends a long-lived process's log to stderr, and returns the quieter one for Temporal's SDK.
func serviceLog(cmd *cobra.Command) *slog.Logger {
	slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// localStackCommand is the background process that other commands start for themselves.
func localStackCommand() *cobra.Command {
	return &cobra.Command{
		Use:    daemon.Command,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			machine, err := thisMachine(cmd)
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			logger := serviceLog(cmd)
			return traced(cmd, "", func() error {
				return worker.ServeLocal(ctx, machine, func(ctx context.Context, address string) (client.Client, error) {
					return starter.Dial(ctx, client.Options{HostPort: address}, logger)
				})
			})
		},
	}
}
