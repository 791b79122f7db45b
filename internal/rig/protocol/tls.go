package protocol

import "encoding/binary"

// The types of TLS record.
const (
	tlsChangeCipher = 20
	tlsAlert        = 21
	tlsHandshake    = 22
	tlsData         = 23
)

const (
	// tls12MaxFinished bounds an encrypted Finished of TLS 1.2. A repeated ClientHello is longer.
	tls12MaxFinished = 96
	// tls13AlertSize is the size of the data record in which TLS 1.3 hides an alert.
	tls13AlertSize = 19
)

// tlsReader reads turns, and tells the handshake from the work by the records' headers. TLS 1.3 disguises its later
// handshake messages as data, so a session ticket that crosses the first request counts as the start of its answer,
// and the proof of a client certificate as the start of that request.
type tlsReader struct {
	c *Conversation
	// body is how much of each side's record follows its header.
	body [2]int64
	turn *exchange
	// working is whether turn carries the application's data.
	working bool
	// previous is the type of the caller's last record.
	previous byte
	// finished is whether the caller has sent its Finished, and tls13 whether it did so as data.
	finished, tls13 bool
}

func opensTLS(from Side, first []byte) match {
	if from != Caller {
		return no
	}
	return startsWith(first, "\x16\x03???\x01")
}

func newTLS(c *Conversation) reader { return &tlsReader{c: c} }

func (t *tlsReader) step(in *stream) progress {
	if t.body[in.from] == 0 {
		header, ok := in.take(5, 5)
		if !ok {
			return starved
		}
		kind, size := header[0], binary.BigEndian.Uint16(header[3:])
		if kind < tlsChangeCipher || kind > tlsData || header[1] != 3 {
			return unreadable
		}
		if kind == tlsData && t.tls13 && size == tls13AlertSize {
			kind = tlsAlert
		}
		if in.from == Caller {
			t.callerRecord(kind, size)
		} else if kind == tlsData || !t.working {
			t.c.answer(t.turn)
		}
		t.body[in.from] = int64(size)
	}
	if _, ok := in.take(t.body[in.from], 0); !ok {
		return starved
	}
	t.body[in.from] = 0
	in.next()
	return advanced
}

func (t *tlsReader) callerRecord(kind byte, size uint16) {
	work, previous := kind == tlsData && t.finished, t.previous
	t.previous = kind
	switch {
	case t.finished:
	case kind == tlsData:
		t.finished, t.tls13 = true, true
	case kind == tlsHandshake && previous == tlsChangeCipher && size <= tls12MaxFinished:
		t.finished = true
	}

	switch {
	case kind == tlsAlert:
		// A caller that says goodbye may still be answered.
	case work && t.working && t.turn.phase == Requested:
	case work:
		t.begin(request{verb: turnVerb, summary: turnVerb})
	case t.turn == nil || t.turn.phase == Answering:
		// The flight that begins by changing ciphers is the handshake's last.
		t.begin(request{verb: handshakeVerb, summary: handshakeVerb, upkeep: true, oneWay: kind != tlsHandshake})
	}
}

func (t *tlsReader) begin(r request) {
	if t.turn != nil && t.turn.phase == Answering {
		t.c.end(t.turn, OK)
	}
	t.c.end(t.turn, Unknown)
	r.protocol = "tls"
	t.turn, t.working = t.c.begin(r), !r.upkeep
}

func (t *tlsReader) closed(from Side) { t.c.closeTurn(t.turn, from) }
