package web

import (
	"bufio"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// Serve answers the calls on one connection, in any version of HTTP, and returns when none is left. The context's end
// closes the connection as a server that stops would: after the calls that are under way.
func Serve(ctx context.Context, conn net.Conn, handler http.HandlerFunc) {
	var open sync.WaitGroup
	var atWork sync.RWMutex
	listener := &single{conns: make(chan net.Conn, 1)}
	listener.conns <- conn
	server := &http.Server{
		Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			atWork.RLock()
			defer atWork.RUnlock()
			handler(out, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed, http.StateHijacked:
				_ = listener.Close()
				open.Done()
			}
		},
		Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 1 << 14},
		ReadHeaderTimeout: time.Minute, DisableGeneralOptionsHandler: true, ErrorLog: silent,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer context.AfterFunc(ctx, func() { _ = server.Shutdown(context.WithoutCancel(ctx)) })()
	_ = server.Serve(listener) // it fails only when the listener is closed
	// A stream that was accepted may not have reached its handler yet, and a handler may outlive the connection.
	open.Wait()
	atWork.Lock()
	defer atWork.Unlock()
}

// silent keeps the application's words out of the rig's log.
var silent = log.New(io.Discard, "", 0)

// A single is a listener that has one connection.
type single struct {
	conns   chan net.Conn
	closing sync.Once
}

func (s *single) Accept() (net.Conn, error) {
	if conn, open := <-s.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (s *single) Close() error {
	s.closing.Do(func() { close(s.conns) })
	for unserved := range s.conns {
		_ = unserved.Close()
	}
	return nil
}

func (*single) Addr() net.Addr { return &net.TCPAddr{} }

// A Peeked is a connection whose first bytes can be seen before they are read.
type Peeked struct {
	net.Conn
	reader *bufio.Reader
	first  []byte
	// spoke is closed once the other end has sent something, or ended.
	spoke chan struct{}
}

// Peek returns at once.
func Peek(conn net.Conn) *Peeked {
	p := &Peeked{Conn: conn, reader: bufio.NewReader(conn), spoke: make(chan struct{})}
	go func() {
		defer close(p.spoke)
		_, _ = p.reader.Peek(1) // the next read meets the same error
		p.first, _ = p.reader.Peek(p.reader.Buffered())
	}()
	return p
}

// First waits for the first bytes. They are valid until the first Read, and empty if the connection ended without any.
func (p *Peeked) First() []byte {
	<-p.spoke
	return p.first
}

func (p *Peeked) Read(into []byte) (int, error) {
	<-p.spoke
	return p.reader.Read(into)
}

// CloseWrite half-closes the connection, or closes one that cannot be.
func (p *Peeked) CloseWrite() error {
	if conn, can := p.Conn.(interface{ CloseWrite() error }); can {
		return conn.CloseWrite()
	}
	return p.Close()
}
