//go:build linux

// Package server is the rig's process on the node. It joins the parts that work on one pod, one connection or one
// container into namespaces, and serves the controls for them.
package server

import (
	"context"
	"crypto/rand"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/container"
)

// Node is what the rig needs to know of the machine that it runs on.
type Node struct {
	API     API
	Cgroups container.Cgroups
	// IP is the node's own address, and DNS that of the cluster's server.
	IP, DNS netip.Addr
}

// A Server keeps all of its state in memory, so a new instance ID means that the state was lost.
type Server struct {
	node     Node
	instance string

	mu sync.Mutex
	// namespaces is keyed by UID, and sandboxes by the runtime's ID.
	namespaces map[string]*namespace
	sandboxes  map[string]*pod
}

// New returns a rig that acts on nothing yet.
func New(node Node) *Server {
	return &Server{node: node, instance: rand.Text(), namespaces: map[string]*namespace{}, sandboxes: map[string]*pod{}}
}

// Serve answers the controls until the context ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.serveControls(ctx, listener) })
	group.Go(func() error {
		for sleep.For(ctx, 5*time.Second) == nil {
			s.forgetDeleted(ctx)
		}
		return nil
	})
	return group.Wait()
}

// enrol takes on a namespace only on the API server's word that it has this UID, that the harness made it, and
// that the token is the one for it.
func (s *Server) enrol(ctx context.Context, uid, token string, e rig.Enrolment) (none rig.Enrolled, _ error) {
	object, err := s.node.API.Namespace(ctx, e.Name)
	switch meta := object.Metadata; {
	case err != nil:
		return none, err
	case meta.UID != uid || meta.Labels[label.Installation] == "" || meta.Annotations[label.Stamp] != uid:
		return none, rig.Problemf(rig.WrongTarget, "the namespace is not one that the harness made with that UID")
	case !rig.TokenMatches(token, meta.Annotations[label.Token]):
		return none, rig.Problemf(rig.WrongTarget, "the token is not the namespace's")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces[uid] == nil {
		n, err := newNamespace(s.node, rig.HashToken(token), e)
		if err != nil {
			return none, err
		}
		s.namespaces[uid] = n
	}
	s.namespaces[uid].setServices(e.Services)
	return s.namespaces[uid].enrolled, nil
}

func (s *Server) namespace(uid string) *namespace {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.namespaces[uid]
}

// forgetDeleted frees the namespaces that have gone. One that still has pods has not.
func (s *Server) forgetDeleted(ctx context.Context) {
	empty := map[string]*namespace{}
	s.mu.Lock()
	for uid, n := range s.namespaces {
		if len(n.livePods()) == 0 {
			empty[uid] = n
		}
	}
	s.mu.Unlock()
	for uid, n := range empty {
		if object, err := s.node.API.Namespace(ctx, n.name); err == nil && object.Metadata.UID != uid {
			n.close()
			s.mu.Lock()
			delete(s.namespaces, uid)
			s.mu.Unlock()
		}
	}
}
