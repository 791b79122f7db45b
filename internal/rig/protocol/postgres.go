package protocol

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// The codes that stand in place of a version in a connection's first message.
const (
	postgresCancel = 80877102
	postgresSSL    = 80877103
	postgresGSS    = 80877104
)

const (
	// maxStatement is how much is kept of a message that holds SQL, and maxPostgresMessage of any other.
	maxStatement       = 8 << 10
	maxPostgresMessage = 256
	// maxName is the length at which the server also cuts the name of a statement or a portal.
	maxName = 63
	// maxRemembered is how many of the statements, and of the portals, that were used last are sure to be known.
	maxRemembered = 1024
)

// postgres reads version 3 of PostgreSQL's protocol. An exchange is a Query or an Execute. Its answer begins with
// the first row, completion or error: what comes before those only says that the server has understood.
type postgres struct {
	c        *Conversation
	messages [2]postgresMessage
	// started is whether the caller has sent its startup message, after which every message has a type.
	started bool
	// negotiation is the request for encryption that awaits its answer of one byte.
	negotiation *exchange
	waiting     []postgresCall

	statements, portals remembered
	// parsed is the statement that was prepared since the last Sync, if none was executed.
	parsed   *request
	executed bool
	// backslashes is whether the server takes them as escapes in every string.
	backslashes bool
}

// A postgresMessage is the one whose body is being read, if framed.
type postgresMessage struct {
	kind   byte
	size   int64
	framed bool
}

// A postgresCall is a message of the caller's that the server will answer. A Sync may have no exchange.
type postgresCall struct {
	kind byte
	*exchange
}

func opensPostgres(from Side, first []byte) match {
	if from != Caller {
		return no
	}
	// Kafka's request for metadata begins as a startup message does, but no parameter's name follows.
	if len(first) > 8 && !isLetter(first[8]) && first[8] != '_' {
		return no
	}
	return startsWith(first, "\x00\x00??\x00\x03\x00??",
		"\x00\x00??\x04\xd2\x16\x2e", "\x00\x00\x00\x08\x04\xd2\x16\x2f", "\x00\x00\x00\x08\x04\xd2\x16\x30")
}

func newPostgres(c *Conversation) reader { return &postgres{c: c} }

func (p *postgres) step(in *stream) progress {
	if in.from == Callee && p.negotiation != nil {
		return p.negotiate(in)
	}
	m := &p.messages[in.from]
	if !m.framed {
		if result := p.header(in, m); result != advanced {
			return result
		}
	}
	keep := maxPostgresMessage
	if in.from == Caller && (m.kind == 'Q' || m.kind == 'P') {
		keep = maxStatement
	}
	body, ok := in.take(m.size, keep)
	if !ok {
		return starved
	}
	m.framed = false
	switch {
	case in.from == Callee:
		ok = p.reply(m.kind, body)
	case p.started:
		ok = p.command(m.kind, body)
	default:
		ok = p.startup(body)
	}
	if !ok {
		return unreadable
	}
	in.next()
	return advanced
}

func (p *postgres) header(in *stream, m *postgresMessage) progress {
	size := 5
	if in.from == Caller && !p.started {
		size = 4
	}
	header, ok := in.take(int64(size), size)
	if !ok {
		return starved
	}
	*m = postgresMessage{kind: header[0], size: int64(binary.BigEndian.Uint32(header[size-4:])) - 4, framed: true}
	if m.size < 0 || size == 5 && !isLetter(m.kind) && !isDigit(m.kind) {
		return unreadable
	}
	// Authentication, a row, a completion, an empty query, a suspension, an error, copied data, a function's result.
	if in.from == Callee && len(p.waiting) > 0 && strings.IndexByte("RDCIsEdV", m.kind) >= 0 {
		p.c.answer(p.waiting[0].exchange)
	}
	return advanced
}

func (p *postgres) startup(body []byte) bool {
	if len(body) < 4 {
		return false
	}
	switch code := binary.BigEndian.Uint32(body); {
	case code == postgresCancel:
		p.c.begin(housekeeping("postgres", "cancel").withoutAnswer())
	case code == postgresSSL || code == postgresGSS:
		p.negotiation = p.c.begin(housekeeping("postgres", handshakeVerb))
	case code>>16 == 3:
		p.started = true
		p.expect('Q', p.c.begin(housekeeping("postgres", handshakeVerb)))
	default:
		return false
	}
	return true
}

func (p *postgres) negotiate(in *stream) progress {
	answer, ok := in.take(1, 1)
	if !ok {
		return starved
	}
	if strings.IndexByte("NSG", answer[0]) < 0 {
		return unreadable
	}
	p.c.finish(p.negotiation, OK)
	p.negotiation = nil
	in.next()
	if answer[0] != 'N' {
		p.c.handOver(tunnel(p.c))
	}
	return advanced
}

// command acts on a message of the caller's, and reports whether the conversation is still within bounds.
func (p *postgres) command(kind byte, body []byte) bool {
	first, rest := cutString(body)
	second, _ := cutString(rest)
	cut := len(body) == maxStatement
	switch kind {
	case 'Q': // Query
		p.expect('Q', p.c.begin(sqlRequest(first, cut, p.backslashes)))
	case 'F': // FunctionCall
		p.expect('Q', p.c.begin(request{protocol: "postgres", verb: "CALL", summary: "CALL"}))
	case 'P': // Parse
		r := sqlRequest(second, cut, p.backslashes)
		p.statements.put(first, &r)
		p.parsed = &r
	case 'B': // Bind
		p.portals.put(first, p.statements.get(second))
	case 'E': // Execute
		p.expect('E', p.c.begin(*p.portals.get(first)))
		p.executed = true
	case 'S': // Sync
		var prepare *exchange
		if p.parsed != nil && !p.executed {
			r := housekeeping("postgres", "PREPARE")
			r.summary += " " + p.parsed.summary
			prepare = p.c.begin(r)
		}
		p.expect('S', prepare)
		p.parsed, p.executed = nil, false
	}
	return len(p.waiting) <= 2*maxOpen
}

func (p *postgres) expect(kind byte, x *exchange) {
	p.waiting = append(p.waiting, postgresCall{kind, x})
}

// reply acts on a message of the server's, and reports whether it fits what the caller has sent.
func (p *postgres) reply(kind byte, body []byte) bool {
	switch first, rest := cutString(body); {
	case kind == 'A' && len(body) > 4: // NotificationResponse
		channel, _ := cutString(body[4:])
		p.c.begin(request{protocol: "postgres", verb: "NOTIFY", summary: "NOTIFY " + maskIDs(string(channel), "."), oneWay: true})
	case kind == 'S' && string(first) == "standard_conforming_strings": // ParameterStatus
		p.backslashes = bytes.HasPrefix(rest, []byte("off"))
	case len(p.waiting) == 0:
		return kind != 'Z' && kind != 'C'
	case kind == 'E': // ErrorResponse
		p.c.end(p.waiting[0].exchange, sqlState(body))
	case kind == 'Z': // ReadyForQuery
		return p.ready()
	case kind == 'C' || kind == 'I' || kind == 's': // CommandComplete, EmptyQueryResponse, PortalSuspended
		return p.completed()
	case kind == 'G' && p.waiting[0].kind == 'E' && p.syncFollows(): // CopyInResponse
		// The server ignores a Sync until the copy is done.
		p.waiting[1] = p.waiting[0]
		p.waiting = p.waiting[1:]
	}
	return true
}

func (p *postgres) syncFollows() bool { return len(p.waiting) > 1 && p.waiting[1].kind == 'S' }

func (p *postgres) completed() bool {
	call := p.waiting[0]
	if call.kind != 'E' {
		return call.kind == 'Q'
	}
	if p.syncFollows() {
		// Outside a transaction it is the Sync that commits, and that can still fail.
		p.waiting[1].exchange = call.exchange
	} else {
		p.c.end(call.exchange, OK)
	}
	p.waiting = p.waiting[1:]
	return true
}

// ready ends a Query or a Sync, and the statements before it that an error made the server skip.
func (p *postgres) ready() bool {
	for len(p.waiting) > 0 {
		call := p.waiting[0]
		p.waiting = p.waiting[1:]
		if call.kind != 'E' {
			p.c.finish(call.exchange, OK)
			return true
		}
		p.c.end(call.exchange, Skipped)
	}
	return false
}

func sqlState(fields []byte) string {
	for len(fields) > 0 {
		var field []byte
		field, fields = cutString(fields)
		if len(field) == 6 && field[0] == 'C' && len(bytes.Trim(field, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) == 0 {
			return Error + " " + string(field[1:])
		}
	}
	return Error
}

func cutString(b []byte) (text, rest []byte) {
	text, rest, _ = bytes.Cut(b, []byte{0})
	return text, rest
}

// remembered holds statements by name. SQL can free one without a message that says so, so those that have not been
// used for long are forgotten.
type remembered struct{ recent, older map[string]*request }

var forgotten = request{protocol: "postgres", verb: "EXECUTE", summary: "EXECUTE"}

func (m *remembered) put(name []byte, r *request) {
	if m.recent == nil || len(m.recent) >= maxRemembered {
		m.older, m.recent = m.recent, map[string]*request{}
	}
	m.recent[string(name[:min(len(name), maxName)])] = r
}

func (m *remembered) get(name []byte) *request {
	name = name[:min(len(name), maxName)]
	if r, ok := m.recent[string(name)]; ok {
		return r
	}
	if r, ok := m.older[string(name)]; ok {
		m.put(name, r)
		return r
	}
	return &forgotten
}
