package proxy

import (
	"bytes"
	"math/rand/v2"
	"time"

	"github.com/shakedown/shakedown/internal/rig/protocol"
)

// An exposure is one toxic on one connection, and measures what it does there. It is under the proxy's lock.
type exposure struct {
	*fault
	// fresh is whether the connection was opened under the fault.
	fresh bool
	// seen counts the bytes that went into the toxic, whether or not it affected them.
	seen int64
	hit  bool
}

// expose puts the fault's toxic on a connection of its link, unless its toxicity spares that one.
func (f *fault) expose(s *session, fresh bool) {
	if f.toxic == nil || !f.actsOn(s) {
		return
	}
	if rand.Float32() >= f.toxic.Toxicity {
		f.report.Spared++
		return
	}
	if st := s.streams[f.toxic.sender]; st.end == nil {
		st.out = f.toxic.stage(st.out, f.removed)
		s.exposures = append(s.exposures, &exposure{fault: f, fresh: fresh})
	}
}

// count notes that the toxic affected some bytes of some exchanges, and whether it cut them off.
func (e *exposure) count(affected int64, exchanges []*exchange, cut bool) {
	if !e.hit {
		e.hit = true
		e.report.Hit++
	}
	e.report.Bytes += affected
	for _, x := range exchanges {
		// A handshake that is cut stands for the work that the connection was opened for.
		if !x.upkeep || cut && e.fresh {
			e.meet(x, cut)
		}
	}
}

// cancelFrame is the header of HTTP/2's RST_STREAM, with which a client gives up a request and keeps the connection.
var cancelFrame = []byte{0, 0, 4, 3, 0}

// meetPiece counts what the toxic does to a piece. Each case follows that toxic's Pipe in Toxiproxy.
func (e *exposure) meetPiece(st *stream, p piece) {
	t, size := e.toxic, int64(len(p.bytes))
	if t.blackHole() && e.hit && st.sender == protocol.Caller && bytes.HasPrefix(p.bytes, cancelFrame) {
		e.report.GaveUp++
	}
	if st.sender != t.sender {
		return
	}
	e.seen += size
	switch t.Type {
	case "timeout":
		e.count(size, p.exchanges, true)
	case "reset_peer":
		st.resets = true
		e.count(size, p.exchanges, true)
	case "latency":
		e.countDelayed(st, p)
	case "bandwidth":
		// The rate is in bytes a millisecond, and less than a millisecond's worth is not held up.
		if e.seen >= t.Attributes["rate"] {
			e.count(size, p.exchanges, false)
		}
	case "slicer":
		if size > t.Attributes["average_size"]+t.Attributes["size_variation"] {
			e.count(size, p.exchanges, false)
		}
	case "limit_data":
		if excess := e.seen - t.Attributes["bytes"]; excess >= 0 {
			e.count(min(excess, size), p.exchanges, true)
		}
	}
}

// countDelayed counts a piece that a latency toxic holds up. A jitter as large as the latency lets some
// pieces straight through, so a piece then counts only if it is still in the toxic a moment later.
func (e *exposure) countDelayed(st *stream, p piece) {
	attributes, size := e.toxic.Attributes, int64(len(p.bytes))
	if attributes["latency"] > attributes["jitter"] {
		e.count(size, p.exchanges, false)
		return
	}
	end := st.entered.Load()
	time.AfterFunc(time.Duration(attributes["jitter"])*time.Millisecond/100+time.Millisecond, func() {
		e.proxy.mu.Lock()
		defer e.proxy.mu.Unlock()
		if !e.report.State.Ended() && st.left.Load() < end {
			e.count(size, p.exchanges, false)
		}
	})
}

// meetClose counts what the toxic does when a sender closes.
func (e *exposure) meetClose(st *stream) {
	if e.toxic.blackHole() && e.hit && st.sender == protocol.Caller {
		e.report.GaveUp++
	}
	if st.sender != e.toxic.sender {
		return
	}
	switch e.toxic.Type {
	case "reset_peer":
		st.resets = true
	case "slow_close":
		// The close belongs to the last work on the connection.
		var last []*exchange
		if st.lastWork != nil {
			last = append(last, st.lastWork)
		}
		e.count(0, last, false)
	}
}

// blackHole is whether the toxic drops everything and never closes.
func (t *toxic) blackHole() bool { return t.Type == "timeout" && t.Attributes["timeout"] == 0 }

// swallowsClose reports whether a black hole must hide a close: one in its own direction, or that of a callee
// which timed out waiting for the dropped request. Either would unblock a caller that has no timeout.
func (e *exposure) swallowsClose(st *stream) bool {
	return e.toxic.blackHole() && (st.sender == e.toxic.sender || st.sender == protocol.Callee && e.hit)
}

// hanging reports whether only the removal of a black hole will free the caller: it has swallowed bytes of the
// connection, the caller is still connected, and no caller has shown that it has a timeout.
func (e *exposure) hanging(s *session) bool {
	return e.toxic.blackHole() && e.report.GaveUp == 0 && e.hit && s.streams[protocol.Caller].end == nil
}
