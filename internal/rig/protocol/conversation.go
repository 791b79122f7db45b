// Package protocol tells the exchanges on a TCP connection from its bytes. The rig's proxy shows each chunk to a
// [Conversation] just before forwarding it, and learns which requests and answers begin there, and at which byte.
//
// The package only watches. It does no I/O, has no clock, never changes or retains a chunk, and keeps bounded
// memory: bodies and large values are counted past, not copied. Apart from their offsets, the events do not depend
// on how the streams are cut into chunks.
//
// A connection's first bytes choose its protocol: HTTP/1, HTTP/2 with gRPC, PostgreSQL, Redis, NATS or TLS. Any
// other connection is read as turns: bytes one way, then bytes back. So is the rest of a connection whose reader
// meets something that it cannot follow, and the exchanges then open end as [Unknown].
//
// To add a protocol, write a file with a reader and a function that recognises its first bytes, and add a row to
// protocols in detect.go.
package protocol

import (
	"maps"
	"slices"
)

// A Side is who sent some bytes.
type Side int

// The Caller opened the connection, and the Callee accepted it.
const (
	Caller Side = iota
	Callee
)

func (s Side) other() Side { return 1 - s }

// A Phase is a moment in an exchange.
type Phase int

// Every exchange is Requested, then Answering unless it is one-way or abandoned, and then Ended.
const (
	Requested Phase = iota
	Answering
	Ended
)

// The outcomes that are not a status of HTTP, gRPC or NATS.
const (
	OK = "ok"
	// Error is followed by a space and a code, if there is a SQLSTATE or one of Redis's own.
	Error = "error"
	// Nil is Redis's answer that there was nothing, and Queued its answer inside a transaction.
	Nil    = "nil"
	Queued = "queued"
	// Skipped ends a PostgreSQL statement that followed an error in its pipeline.
	Skipped = "skipped"
	// Reset ends an HTTP/2 stream that either side gave up.
	Reset = "reset"
	// Unknown ends an exchange whose answer was not seen to its end.
	Unknown = "unknown"
)

// An Event is one phase of one exchange.
type Event struct {
	Phase Phase
	// ID is the exchange's number on this connection, from 1.
	ID int
	// Offset is where the message that caused the event begins in the chunk, or 0 if it began in an earlier one.
	// Holding the chunk from there keeps a request from the callee, or an answer from the caller, and lets
	// earlier ones pass. For Ended it only gives the order.
	Offset int
	// Protocol is "http", "grpc", "postgres", "redis", "nats", "tcp" or "tls".
	Protocol string
	// From is the side that began the exchange: the Callee for a delivery or a greeting.
	From Side

	// Verb, like the next three fields, is set for Requested. It is from a closed list, so it is safe for evidence.
	Verb string
	// Summary is at most 256 bytes of valid UTF-8 without control characters. It holds the application's own
	// words, so it is not safe for evidence.
	Summary string
	// Upkeep marks the protocol's own housekeeping, such as a handshake or a ping, which does no work.
	Upkeep bool
	// OneWay means that no answer is expected, and Ended follows at once.
	OneWay bool

	// Outcome is set for Ended: a status such as "503" or "UNAVAILABLE", [OK], or one of the constants beside that.
	// It is never the application's free text.
	Outcome string
}

// maxOpen bounds the exchanges that await an answer. A deeper pipeline is read as turns.
const maxOpen = 1 << 14

// A reader follows one protocol in both directions.
type reader interface {
	// step reads the next piece of a message from in, and reports what it learns to the conversation.
	step(in *stream) progress
}

// A closer is a reader for which the end of a stream has a meaning.
type closer interface {
	closed(from Side)
}

type progress int

const (
	advanced   progress = iota // there may be more to read
	starved                    // the chunk is used up
	unreadable                 // the bytes are not this protocol's, or exceed a bound
)

// A Conversation follows one connection. It is not safe for concurrent use.
type Conversation struct {
	reader  reader
	streams [2]stream
	// in is the stream being read, which gives events their offset.
	in     *stream
	open   map[int]*exchange
	lastID int
	events []Event
}

// NewConversation follows a connection from its first byte.
func NewConversation() *Conversation {
	c := &Conversation{open: map[int]*exchange{}}
	c.streams[Callee].from = Callee
	c.reader = &detector{c: c, among: protocols}
	return c
}

// Read returns what the chunk began, answered or ended, in order of Offset. The slice is valid until the next call.
//
// One kind of request is reported late: a connection's very first, if the whole of it could still be the start of a
// known protocol, as "GE" could. It is reported when more bytes, from either side, show that it is not.
func (c *Conversation) Read(from Side, chunk []byte) []Event {
	c.events = c.events[:0]
	in := &c.streams[from]
	c.feed(in, chunk)
	in.base = in.pos
	return c.events
}

// Close says that one side will send no more, and ends what that completes. The Callee may still answer a Caller
// that has closed. Once the Callee has closed, whatever is open ends as [Unknown].
func (c *Conversation) Close(from Side) []Event {
	c.events = c.events[:0]
	c.in = &c.streams[from]
	c.in.closed = true
	if r, ok := c.reader.(closer); ok {
		r.closed(from)
	}
	if c.streams[Callee].closed {
		c.abandon()
	}
	return c.events
}

func (c *Conversation) feed(in *stream, chunk []byte) {
	in.rest = chunk
	for {
		c.in = in
		result := unreadable
		if len(c.open) <= maxOpen || !in.between() || len(in.rest) == 0 {
			result = c.reader.step(in)
		}
		switch result {
		case starved:
			in.rest = nil
			return
		case unreadable:
			c.abandon()
			t := &turns{c: c}
			t.spoke(in.from)
			c.reader = t
		}
	}
}

// handOver gives the rest of the connection to another reader, as after an upgrade.
func (c *Conversation) handOver(to reader) {
	c.abandon()
	for i := range c.streams {
		c.streams[i].reset()
	}
	c.reader = to
}

// A request describes an exchange as it begins.
type request struct {
	protocol, verb, summary string
	upkeep, oneWay          bool
}

// An exchange is a request that has been reported.
type exchange struct {
	id       int
	protocol string
	from     Side
	phase    Phase
}

func (c *Conversation) begin(r request) *exchange {
	c.lastID++
	x := &exchange{id: c.lastID, protocol: r.protocol, from: c.in.from}
	e := c.emit(x, Requested)
	e.Verb, e.Summary, e.Upkeep, e.OneWay = r.verb, printable(r.summary), r.upkeep, r.oneWay
	if r.oneWay {
		c.end(x, OK)
	} else {
		c.open[x.id] = x
	}
	return x
}

// answer reports that an answer has begun. Like end, it ignores nil and repeats, so readers need not track phases.
func (c *Conversation) answer(x *exchange) {
	if x != nil && x.phase == Requested {
		c.emit(x, Answering)
	}
}

func (c *Conversation) end(x *exchange, outcome string) {
	if x != nil && x.phase != Ended {
		c.emit(x, Ended).Outcome = outcome
		delete(c.open, x.id)
	}
}

// finish reports an answer that is a single message.
func (c *Conversation) finish(x *exchange, outcome string) {
	c.answer(x)
	c.end(x, outcome)
}

func (c *Conversation) abandon() {
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		c.end(c.open[id], Unknown)
	}
}

func (c *Conversation) emit(x *exchange, phase Phase) *Event {
	x.phase = phase
	c.events = append(c.events, Event{Phase: phase, ID: x.id, Offset: c.in.offset(), Protocol: x.protocol, From: x.from})
	return &c.events[len(c.events)-1]
}
