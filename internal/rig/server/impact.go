package server

import (
	"bytes"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
)

// An exposure is the traffic that one toxic has seen on one connection. Callers in this file hold the link's lock.
type exposure struct {
	// met counts the bytes that went into the toxic, whether or not it affected them.
	met int64
	hit bool
}

func (t *liveToxic) count(e *exposure, affected int64) {
	if !e.hit {
		e.hit = true
		t.impact.Hit++
	}
	t.impact.Bytes += affected
}

// cancelFrame is the header of HTTP/2's RST_STREAM, with which a client gives up a request and keeps the connection.
var cancelFrame = []byte{0, 0, 4, 3, 0}

// meetChunk counts what the toxic does to a chunk. Each case follows that toxic's Pipe in Toxiproxy.
func (t *liveToxic) meetChunk(s *session, direction stream.Direction, chunk []byte) {
	e, size := t.exposed[s], int64(len(chunk))
	if t.blackHole() && e.hit && direction == stream.Upstream && bytes.HasPrefix(chunk, cancelFrame) {
		t.impact.GaveUp++
	}
	if direction != t.direction {
		return
	}
	e.met += size
	switch t.Type {
	case "timeout":
		t.count(e, size)
	case resetPeer:
		s.resets.Store(true)
		t.count(e, size)
	case "latency":
		t.countDelayed(s, e, size)
	case "bandwidth":
		// The rate is in bytes a millisecond, and less than a millisecond's worth is not held up.
		if e.met >= t.Attributes["rate"] {
			t.count(e, size)
		}
	case "slicer":
		if size > t.Attributes["average_size"]+t.Attributes["size_variation"] {
			t.count(e, size)
		}
	case "limit_data":
		if excess := e.met - t.Attributes["bytes"]; excess >= 0 {
			t.count(e, min(excess, size))
		}
	}
}

// countDelayed counts a chunk that a latency toxic holds up. A jitter as large as the latency lets some
// chunks straight through, so a chunk then counts only if it is still in the chain a moment later.
func (t *liveToxic) countDelayed(s *session, e *exposure, size int64) {
	if t.Attributes["latency"] > t.Attributes["jitter"] {
		t.count(e, size)
		return
	}
	end := s.entered[t.direction].Load()
	time.AfterFunc(time.Duration(t.Attributes["jitter"])*time.Millisecond/100+time.Millisecond, func() {
		s.link.mu.Lock()
		defer s.link.mu.Unlock()
		if t.exposed[s] != nil && s.left[t.direction].Load() < end {
			t.count(e, size)
		}
	})
}

// meetClose counts what the toxic does when the client or the server closes.
func (t *liveToxic) meetClose(s *session, direction stream.Direction) {
	e := t.exposed[s]
	if t.blackHole() && e.hit && direction == stream.Upstream {
		t.impact.GaveUp++
	}
	if direction != t.direction {
		return
	}
	switch t.Type {
	case resetPeer:
		s.resets.Store(true)
	case "slow_close":
		t.count(e, 0)
	}
}

// blackHole is whether the toxic drops everything and never closes.
func (t *liveToxic) blackHole() bool { return t.Type == "timeout" && t.Attributes["timeout"] == 0 }

// swallowsClose reports whether a black hole must hide a close: one in its own direction, or that of a server
// which timed out waiting for the dropped request. Either would unblock a client that has no timeout.
func (t *liveToxic) swallowsClose(s *session, direction stream.Direction) bool {
	return t.blackHole() && (direction == t.direction || direction == stream.Downstream && t.exposed[s].hit)
}

// hanging counts the clients that only the removal of a black hole will free: it has swallowed bytes on
// their connections, they are still connected, and no client has shown that it has a timeout.
func (t *liveToxic) hanging() (clients int64) {
	if !t.blackHole() || t.impact.GaveUp > 0 {
		return 0
	}
	for s, e := range t.exposed {
		if e.hit && !s.ended[stream.Upstream] {
			clients++
		}
	}
	return clients
}
