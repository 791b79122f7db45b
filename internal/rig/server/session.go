package server

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/stream"
)

// A session is one connection through a link. It has chains of its own, so that a toxic can be put on some
// connections and not on others.
type session struct {
	link           *link
	client, server *net.TCPConn
	chains         *toxiproxy.ToxicCollection
	// directions is done when both have ended.
	directions sync.WaitGroup
	// entered and left count the bytes at the two ends of each chain.
	entered, left [stream.NumDirections]atomic.Int64
	// resets is whether a reset_peer toxic has met the connection.
	resets atomic.Bool

	// ended says which senders have closed, under the link's lock. bothEnded is closed once both have.
	ended     [stream.NumDirections]bool
	bothEnded chan struct{}
}

// carry returns when the connection has ended.
func (s *session) carry() {
	start := func(direction stream.Direction, from, to *net.TCPConn) {
		s.chains.StartLink(s.link.api, direction.String(), inlet{s, direction, from}, outlet{s, direction, to}, direction)
	}
	s.directions.Add(int(stream.NumDirections))
	start(stream.Upstream, s.client, s.server)
	start(stream.Downstream, s.server, s.client)
	s.directions.Wait()
}

// received shows a chunk to the session's toxics just before it enters their chain.
func (s *session) received(direction stream.Direction, chunk []byte) {
	s.entered[direction].Add(int64(len(chunk)))
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	for _, t := range s.link.toxics {
		if t.exposed[s] != nil {
			t.meetChunk(s, direction, chunk)
		}
	}
}

// closed records the end of one direction's input, and returns the black holes that swallow it.
func (s *session) closed(direction stream.Direction, bySender bool) (holes []*liveToxic) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	s.ended[direction] = true
	if s.ended[stream.Upstream] && s.ended[stream.Downstream] {
		close(s.bothEnded)
	}
	for _, t := range s.link.toxics {
		if t.exposed[s] == nil {
			continue
		}
		if bySender {
			t.meetClose(s, direction)
		}
		if t.swallowsClose(s, direction) {
			holes = append(holes, t)
		}
	}
	return holes
}

// An inlet is where a chain begins.
type inlet struct {
	session   *session
	direction stream.Direction
	conn      *net.TCPConn
}

func (i inlet) Read(p []byte) (int, error) {
	n, err := i.conn.Read(p)
	if n > 0 {
		i.session.received(i.direction, p[:n])
	}
	if err != nil {
		for _, hole := range i.session.closed(i.direction, !errors.Is(err, net.ErrClosed)) {
			select {
			case <-hole.removed:
			case <-i.session.bothEnded:
			}
		}
	}
	return n, err
}

// An outlet is where a chain ends.
type outlet struct {
	session   *session
	direction stream.Direction
	conn      *net.TCPConn
}

// Write never fails. Toxiproxy 2.11 stops draining a chain after a failed write, and a removal that
// meets such a chain never returns.
func (o outlet) Write(p []byte) (int, error) {
	o.session.left[o.direction].Add(int64(len(p)))
	if _, err := o.conn.Write(p); err != nil {
		_ = o.conn.Close()
	}
	return len(p), nil
}

func (o outlet) Close() error {
	defer o.session.directions.Done()
	if o.session.resets.Load() {
		reset(o.session.client)
		reset(o.session.server)
		return nil
	}
	return o.conn.Close()
}
