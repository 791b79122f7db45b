package github

import (
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// deliveryTimeout is GitHub's own for a delivery.
	deliveryTimeout = 10 * time.Second
	maxConnections  = 1024
	maxHeaders      = 32 << 10
)

// A Server is open to anyone, so it bounds the time and the memory that a stranger can take.
type Server struct{ *http.Server }

// NewServer makes one.
func NewServer(handler http.Handler) Server {
	server := &http.Server{Handler: handler, ReadTimeout: deliveryTimeout, WriteTimeout: 3 * deliveryTimeout, MaxHeaderBytes: maxHeaders}
	// An idle connection would hold one of the places.
	server.SetKeepAlivesEnabled(false)
	return Server{server}
}

// Serve leaves connections beyond the limit waiting in the kernel's queue.
func (s Server) Serve(listener net.Listener) error {
	return s.Server.Serve(netutil.LimitListener(listener, maxConnections))
}
