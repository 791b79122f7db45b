// Command shakedown-rig-server serves the links, the witnesses and the probes in the rig's own pod. It is
// separate from shakedown-rig, which runs within the application's memory limits and must stay small.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/server"
)

func main() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve() error {
	var config rig.Config
	if err := json.Unmarshal([]byte(os.Getenv(rig.ConfigEnv)), &config); err != nil {
		return fmt.Errorf("read $%s as JSON: %w", rig.ConfigEnv, err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	return server.Serve(ctx, config, server.PodNetwork(config.Domain))
}
