// Package server is the rig's pod: links, witnesses, gates, a tunnel, and the controls for all of them.
package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/sender"
)

// Network supplies the server's listeners and outgoing connections, which tests replace.
type Network struct {
	// Listen opens one of the ports that the configuration names.
	Listen func(host string, port int) (net.Listener, error)
	// Tunnel dials an address in the namespace on behalf of the harness.
	Tunnel func(ctx context.Context, address string) (net.Conn, error)
}

// PodNetwork is the Network of a real rig.
func PodNetwork(domain string) Network {
	return Network{
		Listen: func(host string, port int) (net.Listener, error) {
			return net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		},
		Tunnel: namespace(domain).dial,
	}
}

// A server keeps all of its state in memory, so a new instance ID means that the state was lost.
type server struct {
	instance  string
	tokenHash string
	network   Network
	links     map[string]*link
	calls     *callLog
}

// Serve runs a rig until the context ends.
func Serve(ctx context.Context, config rig.Config, network Network) error {
	if config.TokenHash == "" {
		return errors.New("the configuration has no token_hash")
	}
	s := &server{
		instance: rand.Text(), tokenHash: config.TokenHash, network: network,
		links: map[string]*link{}, calls: newCallLog(config.Witnesses),
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.open(ctx, group, config) })
	return group.Wait()
}

// open starts the listeners in order, so that readiness means that all the others are open.
func (s *server) open(ctx context.Context, group *errgroup.Group, config rig.Config) error {
	var failures []error
	serve := func(host string, port int, loop func(net.Listener) error) (address string) {
		listener, err := s.network.Listen(host, port)
		if err != nil {
			failures = append(failures, fmt.Errorf("open port %d: %w", port, err))
			return ""
		}
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		group.Go(func() error {
			if err := loop(listener); ctx.Err() == nil {
				return fmt.Errorf("serve port %d: %w", port, err)
			}
			return nil
		})
		_, bound, _ := net.SplitHostPort(listener.Addr().String())
		return net.JoinHostPort(loopback, bound)
	}

	callers, bodies := new(callers), newBodyMemory(maxBody, maxBodies)
	witnesses := map[string]string{}
	for _, w := range config.Witnesses {
		identity, err := expr.Compile(w.Identity)
		if err != nil {
			return fmt.Errorf("compile the identity of witness %s: %w", w.Name, err)
		}
		witnesses[w.Name] = serve("", w.Port, serveHTTP(ctx, witness{w, identifier{identity, bodies}, s.calls, callers}))
	}
	for _, l := range config.Links {
		if l.Witness != "" {
			l.Upstream = witnesses[l.Witness]
		}
		if l.Upstream == "" {
			failures = append(failures, fmt.Errorf("link %s has no upstream and no known witness", l.Name))
		}
		s.links[l.Name] = newLink(l, callers)
		serve("", l.Port, accept(s.links[l.Name].connect))
	}
	for _, f := range config.Forwards {
		serve("", f.Port, accept(forward(ctx, f.Upstream)))
	}
	serve(loopback, rig.ControlPort, serveHTTP(ctx, s.controls()))
	if len(failures) == 0 {
		ready := http.NewServeMux()
		ready.HandleFunc("GET "+rig.ReadyPath, func(http.ResponseWriter, *http.Request) {})
		serve("", rig.ReadyPort, serveHTTP(ctx, ready))
	}
	return errors.Join(failures...)
}

const loopback = "127.0.0.1"

func serveHTTP(ctx context.Context, handler http.Handler) func(net.Listener) error {
	s := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    64 << 10,
		Protocols:         new(http.Protocols),
		// A stalled tunnel must not use up the flow-control window that it shares with the controls. The stream
		// limit allows for every request of the longest stream probe, since they may all hang.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          1 << 17,
			MaxReceiveBufferPerConnection: 4<<20 - 1,
			MaxReceiveBufferPerStream:     64 << 10,
		},
	}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	context.AfterFunc(ctx, func() { _ = s.Close() })
	return s.Serve
}

func accept(handle func(*net.TCPConn)) func(net.Listener) error {
	return func(listener net.Listener) error {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			go handle(conn.(*net.TCPConn))
		}
	}
}

func (s *server) controls() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+rig.PathIdentify, control(s.identify))
	mux.Handle("POST "+rig.PathStatus, control(s.calls.status))
	mux.Handle("POST "+rig.PathRecount, control(s.calls.recount))
	mux.Handle("POST "+rig.PathGate, control(s.calls.handleGate))
	mux.Handle("POST "+rig.PathFault, control(s.handleLink))
	mux.Handle("POST "+rig.PathExchange, control(sender.New(s.network.Tunnel).Exchange))
	mux.HandleFunc("POST "+rig.PathTunnel, s.tunnel)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !rig.TokenMatches(r.Header.Get(rig.TokenHeader), s.tokenHash):
			http.Error(w, "wrong token", http.StatusUnauthorized)
		case r.URL.Path != rig.PathIdentify && r.Header.Get(rig.InstanceHeader) != s.instance:
			http.Error(w, "another instance", http.StatusGone)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

func (s *server) identify(context.Context, struct{}) (string, error) { return s.instance, nil }

func control[In, Out any](do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		out, err := do(r.Context(), in)
		_ = rig.WriteReply(w, out, err) // a caller that has gone will ask again
	}
}
