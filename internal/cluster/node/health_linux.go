package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// healthPort is on the node's address, which the API server's proxy reaches and the firewall keeps from pods.
const healthPort = "10260"

// serveHealth reports the health of the daemons that cannot be reached from outside the node.
func (n *node) serveHealth(ctx context.Context) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, healthPort))
	if err != nil {
		return fmt.Errorf("serve the node's health: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := n.daemonsAnswer(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})}
	n.group.Go(func() error { return server.Serve(listener) })
	return nil
}

func (n *node) daemonsAnswer(ctx context.Context) error {
	return errors.Join(
		n.answers(ctx, "https://127.0.0.1:10257/healthz"), // the controller manager
		n.answers(ctx, "https://127.0.0.1:10259/healthz"), // the scheduler
		n.answers(ctx, "http://127.0.0.1:10256/livez"),    // kube-proxy
		dnsReady(ctx),
	)
}

func (n *node) answers(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := n.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	// Reading to the end lets the next check reuse the connection.
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s answered %s", url, response.Status)
}
