package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/output/github"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/starter"
)

type serveOptions struct{ address, provider string }

func serveCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Qualify each commit that is pushed to GitHub",
		Long: `Serve takes GitHub's push webhooks for the repositories in the operator's settings, and starts one
run for each pushed commit. With no Temporal configured, the runs happen on this machine.

It speaks plain HTTP, so put it behind a proxy that has a certificate. GET /healthz answers 200
while pushes can be accepted.`,
		Example: "  shakedown serve --listen :8080",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkProvider(o.provider); err != nil {
				return err
			}
			serviceLog(cmd)
			return traced(cmd, "", func() error {
				return connected(cmd, func(machine *runner.Machine, s *starter.Starter) error { return o.serve(cmd.Context(), machine, s) })
			})
		},
	}
	providerFlag(cmd, &o.provider)
	cmd.Flags().StringVar(&o.address, "listen", "127.0.0.1:8080", "the `address` to listen on")
	return cmd
}

func (o serveOptions) serve(ctx context.Context, machine *runner.Machine, s *starter.Starter) error {
	settings, err := machine.Home.Settings()
	if err != nil {
		return err
	}
	handler, err := s.Webhook(settings.GitHub, o.provider)
	if err != nil {
		return fmt.Errorf("%s: %w", machine.Home.SettingsPath(), err)
	}
	if s.IsLocal() {
		if err := machine.Clusters.Equip(ctx, o.provider); err != nil {
			return undecided(err)
		}
	}
	listener, err := net.Listen("tcp", o.address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	serving, stop := untilSignal(ctx)
	defer stop()
	server := github.NewServer(handler)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("taking webhooks", "url", "http://"+listener.Addr().String())
	select {
	case err := <-failed:
		return undecided(err)
	case <-serving.Done():
		// The handler bounds the deliveries that are in progress. Their runs belong to the workers.
		return undecided(server.Shutdown(ctx))
	}
}
