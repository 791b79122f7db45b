package proxy

import (
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/rig/protocol"
)

// An exchange is under the proxy's lock.
type exchange struct {
	traffic.Exchange
	upkeep bool
	// record is the one that has counted it.
	record *record
	// met lists the faults that have counted it.
	met []*fault
}

// A piece is a part of a chunk that moves on as a whole.
type piece struct {
	bytes []byte
	// exchanges are those that the bytes belong to.
	exchanges []*exchange
	// gate holds the piece back, if it is not nil.
	gate *gate
}

// read follows the exchanges in a chunk, and cuts it where a gate holds one.
func (st *stream) read(chunk []byte) []piece {
	if len(chunk) == 0 {
		return nil
	}
	st.reading.Lock()
	defer st.reading.Unlock()
	events, now := st.conversation.Read(st.sender, chunk), time.Now()
	st.proxy.mu.Lock()
	defer st.proxy.mu.Unlock()

	pieces, start := []piece{{bytes: chunk}}, 0
	last := func() *piece { return &pieces[len(pieces)-1] }
	// Bytes before the first event go on with the exchange that was under way.
	if x := st.current; x != nil && x.Outcome == "" && (len(events) == 0 || events[0].Offset > 0 || events[0].Phase == protocol.Ended) {
		last().exchanges = []*exchange{x}
	}
	for _, event := range events {
		x := st.follow(event, now)
		if x == nil || event.Phase == protocol.Ended {
			continue
		}
		if g := st.gateFor(x, event); g != nil {
			last().bytes = chunk[start:event.Offset]
			pieces, start = append(pieces, piece{bytes: chunk[event.Offset:], gate: g}), event.Offset
		}
		st.current, last().exchanges = x, append(last().exchanges, x)
	}
	for _, p := range pieces {
		st.account(p, now)
	}
	st.waiting = slices.DeleteFunc(pieces, func(p piece) bool { return len(p.bytes) == 0 && p.gate == nil })
	return st.waiting
}

// readEnd ends the exchanges that the sender's close completes or abandons.
func (st *stream) readEnd() {
	st.reading.Lock()
	defer st.reading.Unlock()
	events, now := st.conversation.Close(st.sender), time.Now()
	st.proxy.mu.Lock()
	defer st.proxy.mu.Unlock()
	for _, event := range events {
		st.follow(event, now)
	}
}

// follow applies an event to its exchange, and returns that.
func (s *session) follow(event protocol.Event, now time.Time) *exchange {
	x := s.open[event.ID]
	switch {
	case event.Phase == protocol.Requested:
		x = &exchange{Exchange: between(s.Route, now), upkeep: event.Upkeep}
		x.Protocol, x.Verb, x.Summary, x.OneWay = event.Protocol, event.Verb, event.Summary, event.OneWay
		s.open[event.ID] = x
		if !x.upkeep {
			s.lastWork = x
			s.proxy.record.add(x)
		}
	case event.Phase == protocol.Ended && x != nil:
		x.Outcome, x.Took = event.Outcome, now.Sub(x.At)
		delete(s.open, event.ID)
	}
	return x
}

func (st *stream) account(p piece, now time.Time) {
	for _, x := range p.exchanges {
		if st.sender == protocol.Caller {
			x.Sent += int64(len(p.bytes))
		} else {
			x.Received += int64(len(p.bytes))
		}
	}
	if slices.ContainsFunc(p.exchanges, func(x *exchange) bool { return !x.upkeep }) {
		st.proxy.talked[pairOf(st.Route)] = now
	}
}
