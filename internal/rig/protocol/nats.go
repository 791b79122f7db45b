package protocol

import (
	"bytes"
	"strconv"
	"strings"
)

const (
	// maxControlLine is also the server's default limit.
	maxControlLine = 4 << 10
	// natsStatus begins the headers of a message that the server made, and three digits follow.
	natsStatus = "NATS/1.0 "
	// Many requests are never answered, so one is given up after maxNATSRequests others.
	maxNATSRequests = 4096
	maxReplySubject = 256
	// nuidLength is the length of the random part of an inbox.
	nuidLength = 22
)

// nats reads the protocol of NATS's clients. A publication with a reply subject is answered by the first delivery to
// that subject. Other publications and deliveries are one-way, so a JetStream acknowledgement is an exchange itself.
type nats struct {
	c        *Conversation
	messages [2]natsMessage
	pings    pings
	// requests is keyed by reply subject, and sent has the latest requests in order.
	requests map[string]*exchange
	sent     []natsRequest
}

type natsRequest struct {
	*exchange
	reply string
}

// A natsMessage is the publication or delivery whose payload one side is sending.
type natsMessage struct {
	subject, reply string
	headed         bool
	// unread counts the payload and its line ending. The message is reported once its first bytes are read.
	unread   int64
	reported bool
	answers  *exchange
	outcome  string
}

func opensNATS(from Side, first []byte) match {
	if from != Callee {
		return no
	}
	return startsWith(first, "INFO {")
}

func newNATS(c *Conversation) reader { return &nats{c: c, requests: map[string]*exchange{}} }

func (n *nats) step(in *stream) progress {
	m := &n.messages[in.from]
	if m.unread == 0 {
		return n.control(in, m)
	}
	if !m.reported {
		size := min(m.unread-2, int64(len(natsStatus)+3))
		first, ok := in.take(size, int(size))
		if !ok {
			return starved
		}
		m.unread, m.reported = m.unread-size, true
		if in.from == Caller {
			n.publication(m, first)
		} else {
			n.delivery(m, first)
		}
	}
	if _, ok := in.take(m.unread, 0); !ok {
		return starved
	}
	n.c.end(m.answers, m.outcome)
	*m = natsMessage{}
	in.next()
	return advanced
}

func (n *nats) control(in *stream, m *natsMessage) progress {
	if in.between() && len(in.rest) > 0 {
		switch first := in.rest[0]; {
		case first == tlsHandshake && in.from == Caller:
			n.c.handOver(tunnel(n.c))
			return advanced
		case !isLetter(first) && first != '+' && first != '-':
			return unreadable
		}
	}
	line, ok := in.line(maxControlLine)
	if !ok {
		return starved
	}
	length := span(line, func(b byte) bool { return !isSpace(b) && b != '{' })
	operation, rest := strings.ToUpper(string(line[:length])), line[length:]
	switch operation {
	case "PUB", "HPUB", "MSG", "HMSG":
		if len(line) == maxControlLine || !m.parse(in.from, operation, strings.Fields(string(rest))) {
			return unreadable
		}
		return advanced
	case "SUB":
		rest = bytes.TrimSpace(rest)
		masked, inbox := maskSubject(string(rest[:span(rest, func(b byte) bool { return !isSpace(b) })]))
		n.c.begin(request{protocol: "nats", verb: "SUB", summary: "SUB " + masked, upkeep: inbox, oneWay: true})
	case "INFO", "CONNECT", "UNSUB", "-ERR":
		n.c.begin(housekeeping("nats", strings.TrimPrefix(operation, "-")).withoutAnswer())
	case "PING":
		n.pings.ping(n.c, "nats")
	case "PONG":
		n.pings.pong(n.c)
	case "+OK":
	default:
		return unreadable
	}
	in.next()
	return advanced
}

// parse reads a subject, a delivery's subscription, any reply subject, the size of any headers, and the whole size.
func (m *natsMessage) parse(from Side, operation string, arguments []string) bool {
	m.headed = operation[0] == 'H'
	before, after := 1, 1
	if from == Callee {
		before++
	}
	if m.headed {
		after++
	}
	replies := len(arguments) - before - after
	if replies < 0 || replies > 1 || strings.HasSuffix(operation, "MSG") != (from == Callee) {
		return false
	}
	if replies == 1 {
		m.reply = arguments[before]
	}
	size, err := strconv.ParseUint(arguments[len(arguments)-1], 10, 32)
	m.subject, m.unread = arguments[0], int64(size)+2
	return err == nil
}

func (n *nats) publication(m *natsMessage, first []byte) {
	masked, _ := maskSubject(m.subject)
	// A pull only asks for deliveries, which come under their own subjects.
	jetStream := strings.HasPrefix(m.subject, "$JS.")
	pull := jetStream && strings.Contains(m.subject, ".CONSUMER.MSG.NEXT.")
	stillWorking := jetStream && bytes.HasPrefix(first, []byte("+WPI"))
	x := n.c.begin(request{
		protocol: "nats", verb: "PUB", summary: "PUB " + masked,
		upkeep: pull || stillWorking || strings.HasPrefix(m.subject, "$JS.FC."),
		oneWay: pull || m.reply == "" || len(m.reply) > maxReplySubject,
	})
	if x.phase == Ended {
		return
	}
	reply := strings.Clone(m.reply)
	n.c.end(n.requests[reply], Unknown)
	n.requests[reply], n.sent = x, append(n.sent, natsRequest{x, reply})
	if oldest := n.sent[0]; len(n.sent) > maxNATSRequests {
		n.sent = n.sent[1:]
		if n.requests[oldest.reply] == oldest.exchange {
			n.c.end(oldest.exchange, Unknown)
			delete(n.requests, oldest.reply)
		}
	}
}

func (n *nats) delivery(m *natsMessage, first []byte) {
	m.outcome = OK
	if status, ok := strings.CutPrefix(string(first), natsStatus); ok && m.headed && isStatus(status) {
		m.outcome = status
	}
	if m.answers = n.requests[m.subject]; m.answers != nil {
		delete(n.requests, m.subject)
		n.c.answer(m.answers)
		return
	}
	// A status that answers no request is a heartbeat, or the end of a pull.
	masked, _ := maskSubject(m.subject)
	n.c.begin(request{protocol: "nats", verb: "MSG", summary: "MSG " + masked, upkeep: m.outcome != OK, oneWay: true})
}

// maskSubject masks IDs, and all of an inbox after its prefix, since its last token may look like a word.
func maskSubject(subject string) (masked string, inbox bool) {
	tokens := strings.Split(subject, ".")
	for i := 1; i < len(tokens); i++ {
		// A client may choose a prefix of its own, which by custom begins with an underscore.
		custom := subject[0] == '_' && len(tokens[i]) == nuidLength
		if custom || tokens[0] == "_INBOX" || tokens[0] == "_R_" {
			return maskIDs(strings.Join(tokens[:i], "."), ".") + "." + maskedID, true
		}
	}
	return maskIDs(subject, "."), false
}
