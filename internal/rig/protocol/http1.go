package protocol

import (
	"bytes"
	"strconv"
	"strings"
)

const (
	// maxRequestLine is how much is kept of a request line, and maxHeaderLine of any other line.
	maxRequestLine = 4 << 10
	maxHeaderLine  = 256
)

var httpMethods = newWords(`GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE QUERY PURGE
	PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH`)

// http1 reads HTTP/1.0 and 1.1, whose answers come in the order of their requests.
type http1 struct {
	c        *Conversation
	messages [2]http1Message
	waiting  []http1Call
}

type http1Call struct {
	*exchange
	method string
}

// An http1Message is the request or response that one side is sending.
type http1Message struct {
	part http1Part
	// status is empty for a request.
	status string
	// size is the length of the body or the chunk, if sized.
	size                    int64
	sized, encoded, chunked bool
}

type http1Part int

const (
	startLine http1Part = iota
	headerLines
	sizedBody
	chunkSize
	chunkData
	chunkEnd
	trailerLines
	bodyUntilClose
)

func opensHTTP1(from Side, first []byte) match {
	method, target, spaced := bytes.Cut(first, []byte(" "))
	switch {
	case from != Caller:
		return no
	case !spaced:
		return httpMethods.begunBy(method)
	case !httpMethods.has(string(method)):
		return no
	case string(method) == "CONNECT":
		return yes
	}
	return startsWith(target, "/", "* HTTP", "http://", "https://")
}

func newHTTP1(c *Conversation) reader { return &http1{c: c} }

func (h *http1) step(in *stream) progress {
	m := &h.messages[in.from]
	switch m.part {
	case startLine:
		return h.start(in, m)
	case bodyUntilClose:
		in.advance(len(in.rest))
		return starved
	case sizedBody, chunkData:
		if _, ok := in.take(m.size, 0); !ok {
			return starved
		}
		if m.part == sizedBody {
			return h.complete(in, m)
		}
		m.part = chunkEnd
		return advanced
	}

	line, ok := in.line(maxHeaderLine)
	switch {
	case !ok:
		return starved
	case m.part == headerLines && len(line) > 0:
		return m.header(line)
	case m.part == headerLines:
		return h.body(in, m)
	case m.part == chunkSize:
		return m.chunk(line)
	case m.part == chunkEnd && len(line) > 0:
		return unreadable
	case m.part == chunkEnd:
		m.part = chunkSize
	case len(line) == 0:
		return h.complete(in, m)
	}
	return advanced
}

func (h *http1) start(in *stream, m *http1Message) progress {
	// Another protocol may never send a line feed, so the first byte is judged by itself.
	if in.between() && len(in.rest) > 0 && !isLetter(in.rest[0]) && !isSpace(in.rest[0]) {
		return unreadable
	}
	line, ok := in.line(maxRequestLine)
	if !ok {
		return starved
	}
	if len(line) == 0 {
		in.next()
		return advanced
	}
	m.part = headerLines
	first, rest, _ := strings.Cut(string(line), " ")
	second, rest, _ := strings.Cut(rest, " ")
	if in.from == Caller {
		if !strings.HasPrefix(rest, "HTTP/1.") && len(line) < maxRequestLine-len("HTTP/1.") {
			return unreadable
		}
		r := httpRequest(first, second)
		h.waiting = append(h.waiting, http1Call{h.c.begin(r), r.verb})
		return advanced
	}
	if !strings.HasPrefix(first, "HTTP/1.") || !isStatus(second) || len(h.waiting) == 0 {
		return unreadable
	}
	m.status = strings.Clone(second)
	if !isInterim(m.status) {
		h.c.answer(h.waiting[0].exchange)
	}
	return advanced
}

func (m *http1Message) header(line []byte) progress {
	name, value, _ := bytes.Cut(line, []byte(":"))
	switch {
	case bytes.EqualFold(name, []byte("Content-Length")):
		size, err := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 63)
		if err != nil || m.sized && m.size != int64(size) {
			return unreadable
		}
		m.size, m.sized = int64(size), true
	case bytes.EqualFold(name, []byte("Transfer-Encoding")):
		last := bytes.TrimSpace(value[bytes.LastIndexByte(value, ',')+1:])
		m.encoded, m.chunked = true, bytes.EqualFold(last, []byte("chunked"))
	}
	return advanced
}

// body decides what follows the headers, as RFC 9112 does in section 6.3.
func (h *http1) body(in *stream, m *http1Message) progress {
	if in.from == Callee {
		switch call := h.waiting[0]; {
		case m.status == "101" || call.method == "CONNECT" && m.status[0] == '2':
			h.c.end(call.exchange, m.status)
			h.c.handOver(tunnel(h.c))
			return advanced
		case isInterim(m.status) || m.status == "204" || m.status == "304" || call.method == "HEAD":
			return h.complete(in, m)
		}
	}
	switch {
	case m.chunked:
		m.part = chunkSize
	case in.from == Callee && (m.encoded || !m.sized):
		m.part = bodyUntilClose
	case m.encoded:
		return unreadable
	default:
		m.part = sizedBody
	}
	return advanced
}

func (m *http1Message) chunk(line []byte) progress {
	digits, _, _ := bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 16, 63)
	if err != nil {
		return unreadable
	}
	m.size, m.part = int64(size), chunkData
	if size == 0 {
		m.part = trailerLines
	}
	return advanced
}

func (h *http1) complete(in *stream, m *http1Message) progress {
	if in.from == Callee && !isInterim(m.status) {
		h.c.end(h.waiting[0].exchange, m.status)
		h.waiting = h.waiting[1:]
	}
	*m = http1Message{}
	in.next()
	return advanced
}

func (h *http1) closed(from Side) {
	if m := h.messages[from]; m.part == bodyUntilClose {
		h.c.end(h.waiting[0].exchange, m.status)
	}
}

// httpRequest describes a request of any version of HTTP.
func httpRequest(method, target string) request {
	r := request{protocol: "http", verb: httpMethods.verb(method), summary: method}
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		target = target[:end]
	}
	if _, address, absolute := strings.Cut(target, "://"); absolute && target[0] != '/' {
		_, path, _ := strings.Cut(address, "/")
		target = "/" + path
	}
	if strings.HasPrefix(target, "/") || target == "*" {
		r.summary += " " + maskIDs(target, "/")
	}
	return r
}

func isStatus(s string) bool {
	return len(s) == 3 && s[0] != '0' && isDigit(s[0]) && isDigit(s[1]) && isDigit(s[2])
}

func isInterim(status string) bool { return status[0] == '1' && status != "101" }

// SummaryOf is the summary that an HTTP request gets.
func SummaryOf(method, target string) string { return printable(httpRequest(method, target).summary) }
