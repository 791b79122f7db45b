// Package starter starts, follows and cancels runs.
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

// Configured reads the SDK's standard settings: the TEMPORAL_* variables, or a profile. With no
// address there is no shared Temporal.
func Configured() (options client.Options, shared bool, err error) {
	if options, err = envconfig.LoadDefaultClientOptions(); err != nil {
		return options, false, fmt.Errorf("read the Temporal settings: %w", err)
	}
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	return options, options.HostPort != "", nil
}

// Dial connects to Temporal, and propagates traces into workflows and activities.
func Dial(ctx context.Context, options client.Options, logger *slog.Logger) (client.Client, error) {
	tracing, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{
		Tracer: telemetry.Tracer(), DisableQueryTracing: true, DisableSignalTracing: true, DisableBaggage: true,
	})
	if err != nil {
		return nil, err
	}
	options.Interceptors, options.Logger = []interceptor.ClientInterceptor{tracing}, log.NewStructuredLogger(logger)
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("reach Temporal at %s: %w", options.HostPort, err)
	}
	return temporal, nil
}

// A Starter is a connection to the shared Temporal, or else to this machine's own.
type Starter struct {
	machine  *store.Store
	temporal client.Client
	// server and leave belong to the local stack, and are empty with a shared Temporal.
	server daemon.Server
	leave  func()
}

// Connect starts the local Temporal and worker where no Temporal is configured.
func Connect(ctx context.Context, machine *store.Store, progress io.Writer) (*Starter, error) {
	s := &Starter{machine: machine}
	options, shared, err := Configured()
	if err != nil {
		return nil, err
	}
	if shared {
		s.temporal, err = Dial(ctx, options, slog.New(slog.DiscardHandler))
		return s, err
	}
	// The program is fetched here and not by the stack, so that the user sees the progress.
	if _, err := programs.Path(ctx, "temporal", progress); err != nil {
		return nil, err
	}
	build, err := daemon.BuildID()
	if err != nil {
		return nil, err
	}
	if err := s.stack().StopIfStale(ctx, build, func(server daemon.Server) bool { return s.idle(ctx, server) }); err != nil {
		return nil, err
	}
	if s.leave, err = s.stack().Join(); err != nil {
		return nil, err
	}
	if err := s.ensureStack(ctx); err != nil {
		s.leave()
		return nil, err
	}
	if s.server.Build != build {
		fmt.Fprintln(progress, "The local worker is another version of Shakedown, and is in use. It takes new runs until a command finds it idle and replaces it.")
	}
	return s, nil
}

func (s *Starter) idle(ctx context.Context, server daemon.Server) bool {
	temporal, err := dialLocal(ctx, server)
	if err != nil {
		return false
	}
	defer temporal.Close()
	return execution.Idle(ctx, temporal, s.machine)
}

func dialLocal(ctx context.Context, server daemon.Server) (client.Client, error) {
	return Dial(ctx, client.Options{HostPort: server.Address}, slog.New(slog.DiscardHandler))
}

func (s *Starter) stack() daemon.Stack { return daemon.At(s.machine.Home) }

// IsLocal reports whether this machine's own Temporal is in use.
func (s *Starter) IsLocal() bool { return s.leave != nil }

// UI is the address of the local Temporal's UI.
func (s *Starter) UI() string { return s.server.UI }

// ensureStack starts the local stack again if it has died. It takes the same port if it can.
func (s *Starter) ensureStack(ctx context.Context) error {
	if _, running := s.stack().Running(); !s.IsLocal() || running && s.temporal != nil {
		return nil
	}
	server, err := s.stack().Ensure(ctx)
	if err != nil || s.temporal != nil && server.Address == s.server.Address {
		return err
	} else if s.temporal != nil {
		return errors.New("the local Temporal came back on another port; run the same command again to resume")
	}
	s.server = server
	// The stack outlives its Temporal, and may be starting it again just now.
	s.temporal, err = backoff.Retry(ctx, func() (client.Client, error) { return dialLocal(ctx, server) },
		backoff.WithBackOff(backoff.NewConstantBackOff(pollEvery)), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

// Close waits for the local stack to end, unless something else keeps it going.
func (s *Starter) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	defer s.temporal.Close()
	if !s.IsLocal() {
		return
	}
	active, _ := s.Active(ctx)
	s.leave()
	if _, warm, _ := s.machine.Warm(); !warm && len(active)+len(s.machine.Expiring()) == 0 && !s.stack().InUse() {
		s.stack().AwaitEnd(ctx)
	}
}
