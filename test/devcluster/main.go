// Command devcluster starts and stops a native cluster by hand, for tests to share and for kubectl.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/cluster/native"
)

func main() {
	native.Init()
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "devcluster:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 || args[0] != "up" && args[0] != "down" {
		return errors.New("usage: devcluster up|down DIR")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir := filepath.Clean(args[1])
	provider, name := native.New(filepath.Dir(dir), os.Stderr), filepath.Base(dir)
	if args[0] == "down" {
		return provider.Delete(ctx, name)
	}
	c, err := provider.Create(ctx, name)
	if err != nil {
		return err
	}
	fmt.Println(c.Kubeconfig)
	return nil
}
