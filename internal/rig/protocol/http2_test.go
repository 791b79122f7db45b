package protocol

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"
)

func frame(kind, flags byte, stream uint32, payload string) string {
	header := binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind))
	return string(binary.BigEndian.AppendUint32(append(header, flags), stream)) + payload
}

// blocks encodes one side's headers, given as names and values, with a table that lasts from block to block.
func blocks() func(...string) string {
	var out bytes.Buffer
	encoder := hpack.NewEncoder(&out)
	return func(fields ...string) string {
		out.Reset()
		for i := 0; i < len(fields); i += 2 {
			_ = encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
		}
		return out.String()
	}
}

const (
	lastHeaders = flagEndHeaders | flagEndStream
	greeted     = "1> http handshake +upkeep +oneway | 1= ok | "
)

var settings = frame(4, 0, 0, "")

func http2Script(name, want string, says func(ask, answer func(...string) string) []say) script {
	return script{name, append([]say{caller(caret, http2Preface, settings), callee(settings)}, says(blocks(), blocks())...), greeted + want}
}

func grpcCall(ask func(...string) string, stream uint32, path string) string {
	return caret + frame(frameHeaders, flagEndHeaders, stream, ask(":method", "POST", ":path", path, "content-type", "application/grpc+proto")) +
		frame(frameData, flagEndStream, stream, "\x00\x00\x00\x00\x00")
}

var http2Scripts = []script{
	http2Script("answers out of order", "2> http GET /a/:id | 3> http GET /a/:id | 3< | 2< | 2= 404 | 3= 200", func(ask, answer func(...string) string) []say {
		return []say{
			caller(caret, frame(frameHeaders, lastHeaders, 1, ask(":method", "GET", ":path", "/a/17?b")),
				caret, frame(frameHeaders, lastHeaders, 3, ask(":method", "GET", ":path", "/a/17?b"))),
			callee(frame(frameHeaders, flagEndHeaders, 3, answer(":status", "103")), caret, frame(frameHeaders, flagEndHeaders, 3, answer(":status", "200")),
				caret, frame(frameHeaders, lastHeaders, 1, answer(":status", "404")), frame(frameData, flagEndStream, 3, "body")),
		}
	}),
	http2Script("padding, priority and continuation", "2> http PUT /long", func(ask, _ func(...string) string) []say {
		block := ask(":method", "PUT", ":path", "/long", "cookie", strings.Repeat("c", 900))
		return []say{caller(caret, frame(frameHeaders, flagPadded|flagPriority, 1, "\x02"+"12345"+block[:4]+"\x00\x00"),
			frame(frameContinuation, flagEndHeaders, 1, block[4:]), frame(frameHeaders, lastHeaders, 1, ask("sum", "1")))}
	}),
	http2Script("gRPC", `2> grpc POST /v3pb.KV/Put | 3> grpc POST /grpc.health.v1.Health/Check +upkeep |
		2< | 2= OK | 3< | 3= UNAVAILABLE`, func(ask, answer func(...string) string) []say {
		return []say{
			caller(grpcCall(ask, 1, "/v3pb.KV/Put"), grpcCall(ask, 3, "/grpc.health.v1.Health/Check")),
			callee(frame(frameHeaders, flagEndHeaders, 1, answer(":status", "200")), caret, frame(frameData, 0, 1, "message"),
				frame(frameHeaders, lastHeaders, 1, answer("grpc-status", "0")),
				caret, frame(frameHeaders, lastHeaders, 3, answer(":status", "200", "grpc-status", "14"))),
		}
	}),
	http2Script("given up", "2> grpc POST /a | 3> grpc POST /b | 4> grpc POST /c | 2= reset | 4= reset | 3< | 3= UNKNOWN", func(ask, answer func(...string) string) []say {
		return []say{
			caller(grpcCall(ask, 1, "/a"), grpcCall(ask, 3, "/b"), grpcCall(ask, 5, "/c"), frame(frameReset, 0, 1, "\x00\x00\x00\x08")),
			callee(frame(frameHeaders, lastHeaders, 1, answer("grpc-status", "99")), frame(frameGoAway, 0, 0, "\x00\x00\x00\x03\x00\x00\x00\x00"),
				frame(framePushPromise, flagEndHeaders, 3, "\x00\x00\x00\x02"+answer(":method", "GET", ":path", "/pushed")),
				caret, frame(frameHeaders, lastHeaders, 3, answer("grpc-status", "99"))),
		}
	}),
	{"the server speaks first, and pings", []say{
		callee(settings), caller(caret, http2Preface), callee(caret, frame(framePing, 0, 0, "12345678")), caller(caret, frame(framePing, flagAck, 0, "12345678")),
	}, greeted + "2> http PING +callee +upkeep | 2< | 2= ok"},
	{"headers that do not decode", []say{caller(caret, http2Preface, caret, frame(frameHeaders, lastHeaders, 1, "\xff\x7f"))}, greeted + "2> tcp turn"},
	{"more padding than frame", []say{caller(caret, http2Preface, caret, frame(frameHeaders, flagPadded, 1, "\x09a"))}, greeted + "2> tcp turn"},
}

func TestHTTP2(t *testing.T) { run(t, http2Scripts) }
