// Command courier runs the API or a worker.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/examples/courier/internal/api"
	"github.com/shakedown/shakedown/examples/courier/internal/config"
	"github.com/shakedown/shakedown/examples/courier/internal/memory"
	"github.com/shakedown/shakedown/examples/courier/internal/payments"
	"github.com/shakedown/shakedown/examples/courier/internal/queue"
	"github.com/shakedown/shakedown/examples/courier/internal/store"
	"github.com/shakedown/shakedown/examples/courier/internal/worker"
)

// A role is what one process does: it runs until told to stop, and answers HTTP meanwhile.
type role interface {
	Run(ctx context.Context)
	Handler() http.Handler
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "courier:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 || (args[0] != "api" && args[0] != "worker") {
		return errors.New("usage: courier api|worker")
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	cfg, err := config.Load(os.Getenv)
	if err != nil {
		return err
	}

	// Neither client needs its server yet, so the pods may start in any order.
	db, err := store.Open(cfg.DatabaseURL, cfg.Fencing)
	if err != nil {
		return err
	}
	broker, err := queue.Open(cfg.BrokerURL)
	if err != nil {
		return err
	}
	defer broker.Close()

	if args[0] == "api" {
		return serve(cfg.Listen, api.New(cfg, db, broker))
	}
	gauge := memory.NewGauge(os.DirFS("/sys/fs/cgroup"))
	return serve(cfg.Listen, worker.New(cfg, db, broker, payments.New(cfg.PaymentsURL, cfg.ObeyRetryAfter), api.NewClient(cfg.APIURL), gauge))
}

// serve keeps answering until the role has wound down, so that a draining worker is not taken for a dead one.
func serve(address string, r role) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	server := &http.Server{Addr: address, Handler: r.Handler(), ReadHeaderTimeout: 10 * time.Second}
	served := make(chan error, 1)
	go func() {
		served <- server.ListenAndServe()
		stop()
	}()
	r.Run(ctx)

	grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		slog.Warn("requests were cut short", "error", err)
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve: %w", err)
	}
	return nil
}
