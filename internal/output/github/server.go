package github

import (
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// deliveryTimeout is how long GitHub waits for the answer to a delivery.
	deliveryTimeout = 10 * time.Second
	maxConnections  = 1024
	maxHeaders      = 32 << 10
)

// A Server is reachable by anyone, so it limits the time and memory that one client can use.
type Server struct{ *http.Server }

// NewServer returns a server with those limits.
func NewServer(handler http.Handler) Server {
	server := &http.Server{Handler: handler, ReadTimeout: deliveryTimeout, WriteTimeout: 3 * deliveryTimeout, MaxHeaderBytes: maxHeaders}
	// An idle connection would count against maxConnections.
	server.SetKeepAlivesEnabled(false)
	return Server{server}
}

// Serve leaves connections beyond the limit waiting in the kernel's queue.
func (s Server) Serve(listener net.Listener) error {
	return s.Server.Serve(netutil.LimitListener(listener, maxConnections))
}
