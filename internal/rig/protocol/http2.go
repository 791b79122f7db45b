package protocol

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/shakedown/shakedown/scenarios"
)

const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// The types of frame, and their flags, from RFC 9113.
const (
	frameData         = 0
	frameHeaders      = 1
	frameReset        = 3
	framePushPromise  = 5
	framePing         = 6
	frameGoAway       = 7
	frameContinuation = 9

	flagEndStream  = 0x01
	flagAck        = 0x01
	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20
)

// maxHeaderBytes bounds a frame of headers, a single header, and the table that compresses them.
const maxHeaderBytes = 128 << 10

// http2 reads HTTP/2 in the clear, and the gRPC that it carries. Each stream is one exchange.
type http2 struct {
	c       *Conversation
	greeted bool
	sides   [2]http2Side
	calls   map[uint32]*http2Call
	pings   pings
}

type http2Side struct {
	decoder *hpack.Decoder
	// frame is the one whose payload is being read, if framed.
	frame  http2Frame
	framed bool
	// block is the frame that began the headers being read, if continued.
	block     http2Frame
	continued bool
	fields    http2Fields
}

type http2Frame struct {
	size        int64
	kind, flags byte
	stream      uint32
}

type http2Fields struct{ method, path, contentType, status, grpcStatus string }

type http2Call struct {
	*exchange
	outcome string
}

func opensHTTP2(from Side, first []byte) match {
	if from == Callee {
		// A server may send its settings before it has read the preface.
		return startsWith(first, "\x00\x00?\x04\x00\x00\x00\x00\x00")
	}
	return startsWith(first, http2Preface)
}

func newHTTP2(c *Conversation) reader {
	h := &http2{c: c, calls: map[uint32]*http2Call{}}
	for i := range h.sides {
		s := &h.sides[i]
		s.decoder = hpack.NewDecoder(4096, s.fields.set)
		s.decoder.SetAllowedMaxDynamicTableSize(maxHeaderBytes)
		s.decoder.SetMaxStringLength(maxHeaderBytes)
	}
	return h
}

func (f *http2Fields) set(field hpack.HeaderField) {
	switch field.Name {
	case ":method":
		f.method = field.Value
	case ":path":
		f.path = field.Value
	case "content-type":
		f.contentType = field.Value
	case ":status":
		f.status = field.Value
	case "grpc-status":
		f.grpcStatus = field.Value
	}
}

func (h *http2) step(in *stream) progress {
	if in.from == Caller && !h.greeted {
		return h.preface(in)
	}
	s := &h.sides[in.from]
	if !s.framed {
		header, ok := in.take(9, 9)
		if !ok {
			return starved
		}
		s.framed, s.frame = true, http2Frame{
			size: int64(binary.BigEndian.Uint32(header) >> 8), kind: header[3], flags: header[4], stream: streamID(header[5:]),
		}
		if s.continued != (s.frame.kind == frameContinuation) || s.frame.hasHeaders() && s.frame.size > maxHeaderBytes {
			return unreadable
		}
		if call := h.calls[s.frame.stream]; call != nil && in.from == Callee && s.frame.kind == frameData {
			h.c.answer(call.exchange)
		}
	}
	keep := 4
	if s.frame.hasHeaders() {
		keep = maxHeaderBytes
	}
	payload, ok := in.take(s.frame.size, keep)
	if !ok {
		return starved
	}
	s.framed = false
	if !h.frame(in.from, s.frame, payload) {
		return unreadable
	}
	if !s.continued {
		in.next()
	}
	return advanced
}

func (h *http2) preface(in *stream) progress {
	preface, ok := in.take(int64(len(http2Preface)), len(http2Preface))
	if !ok {
		return starved
	}
	if string(preface) != http2Preface {
		return unreadable
	}
	h.greeted = true
	h.c.begin(housekeeping("http", handshakeVerb).withoutAnswer())
	in.next()
	return advanced
}

// frame acts on a whole frame, and reports whether it could be read.
func (h *http2) frame(from Side, f http2Frame, payload []byte) bool {
	switch {
	case f.hasHeaders():
		return h.headers(from, f, payload)
	case f.kind == frameData && from == Callee && f.flags&flagEndStream != 0:
		h.complete(f.stream)
	case f.kind == frameReset:
		h.reset(f.stream)
	case f.kind == framePing && f.flags&flagAck == 0:
		h.pings.ping(h.c, "http")
	case f.kind == framePing:
		h.pings.pong(h.c)
	case f.kind == frameGoAway && from == Callee && len(payload) == 4:
		for _, stream := range slices.Sorted(maps.Keys(h.calls)) {
			if stream > streamID(payload) {
				h.reset(stream)
			}
		}
	}
	return true
}

// headers decodes every block, even of a stream that has ended, because each one changes the decoder's table.
func (h *http2) headers(from Side, f http2Frame, payload []byte) bool {
	s := &h.sides[from]
	if f.kind != frameContinuation {
		s.block, s.fields = f, http2Fields{}
	}
	fragment, ok := f.fragment(payload)
	if _, err := s.decoder.Write(fragment); !ok || err != nil {
		return false
	}
	s.continued = f.flags&flagEndHeaders == 0
	if s.continued {
		return true
	}
	if s.decoder.Close() != nil {
		return false
	}
	switch call := h.calls[s.block.stream]; {
	case s.block.kind == framePushPromise:
	case from == Caller && call == nil && s.fields.method != "":
		h.calls[s.block.stream] = &http2Call{h.c.begin(s.fields.request()), Unknown}
	case from == Callee && call != nil:
		h.response(call, s.block, s.fields)
	}
	return true
}

func (f http2Fields) request() request {
	r := httpRequest(f.method, f.path)
	if format, _, _ := strings.Cut(f.contentType, "+"); format == "application/grpc" {
		// The path names a method, so its digits are no IDs.
		path, _, _ := strings.Cut(f.path, "?")
		r.protocol, r.summary = "grpc", f.method+" "+path
		r.upkeep = strings.HasPrefix(path, "/grpc.health.")
	}
	return r
}

func (h *http2) response(call *http2Call, block http2Frame, fields http2Fields) {
	if isStatus(fields.status) {
		if isInterim(fields.status) {
			return
		}
		call.outcome = fields.status
	}
	if code, err := strconv.ParseUint(fields.grpcStatus, 10, 8); err == nil && call.protocol == "grpc" {
		call.outcome = "UNKNOWN"
		if int(code) < len(scenarios.GRPCCodes) {
			call.outcome = scenarios.GRPCCodes[code]
		}
	}
	switch {
	case block.flags&flagEndStream != 0:
		h.complete(block.stream)
	case call.protocol != "grpc":
		// A gRPC server may send its headers before it acts, so its answer begins with a message or a status.
		h.c.answer(call.exchange)
	}
}

func (h *http2) complete(stream uint32) {
	if call := h.calls[stream]; call != nil {
		h.c.finish(call.exchange, call.outcome)
		delete(h.calls, stream)
	}
}

func (h *http2) reset(stream uint32) {
	if call := h.calls[stream]; call != nil {
		h.c.end(call.exchange, Reset)
		delete(h.calls, stream)
	}
}

func (f http2Frame) hasHeaders() bool {
	return f.kind == frameHeaders || f.kind == framePushPromise || f.kind == frameContinuation
}

// fragment is the part of a payload that holds headers.
func (f http2Frame) fragment(payload []byte) ([]byte, bool) {
	start, end := 0, len(payload)
	if f.kind != frameContinuation && f.flags&flagPadded != 0 && end > 0 {
		start, end = 1, end-int(payload[0])
	}
	if f.kind == framePushPromise {
		start += 4
	}
	if f.kind == frameHeaders && f.flags&flagPriority != 0 {
		start += 5
	}
	if start > end {
		return nil, false
	}
	return payload[start:end], true
}

func streamID(b []byte) uint32 { return binary.BigEndian.Uint32(b) &^ (1 << 31) }
