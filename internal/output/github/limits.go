package github

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"io"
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

const (
	// maxBody is GitHub's own cap on a payload.
	maxBody = 25 << 20
	// maxUnverified limits the memory for bodies that are still arriving, whose signatures cannot be checked yet.
	maxUnverified = 64 << 20
	// A body's first chunk does not count against that limit, so an ordinary push is accepted even when it is reached.
	chunkSize = 64 << 10
)

var (
	errBusy      = errors.New("no memory is left for unverified bodies")
	errSignature = errors.New("the signature does not match")
)

// verifiedBody reads a body and checks its signature. It reserves memory as bytes arrive, and ignores Content-Length.
func (h *webhook) verifiedBody(from io.Reader, signature []byte) ([]byte, error) {
	mac := hmac.New(sha256.New, h.secret)
	var chunks [][]byte
	var taken int64
	defer func() { h.unverified.Release(taken) }()
	for {
		chunk, err := io.ReadAll(io.LimitReader(from, chunkSize))
		if err != nil {
			return nil, err
		}
		mac.Write(chunk)
		chunks = append(chunks, chunk)
		if len(chunk) < chunkSize {
			break
		}
		if !h.unverified.TryAcquire(chunkSize) {
			return nil, errBusy
		}
		taken += chunkSize
	}
	if !hmac.Equal(signature, mac.Sum(nil)) {
		return nil, errSignature
	}
	return bytes.Join(chunks, nil), nil
}
