package sender

import (
	"context"
	"io"
	"net/url"
	"strings"

	"golang.org/x/net/http2"

	"github.com/shakedown/shakedown/internal/rig"
)

// negotiate sends a request in the protocol that its port speaks. TLS settles that in its handshake. A plain port gets
// HTTP/1 first, and is examined only if it hangs up before it has ever answered, so other servers see no extra request.
func (s *Sender) negotiate(ctx context.Context, request rig.Request) (rig.Answer, error) {
	target, err := url.Parse(request.URL)
	if err != nil || target.Scheme != "http" || request.HTTP2 {
		return s.send(ctx, request)
	}
	address := Address(target)
	if only, known := s.onlyHTTP2.Load(address); known {
		request.HTTP2 = only.(bool)
		return s.send(ctx, request)
	}
	answer, err := s.send(ctx, request)
	if err == nil {
		s.onlyHTTP2.Store(address, false)
	}
	// A server that speaks both may have acted on the request and then died. It could not hang up on HTTP/1 both
	// before and after it answers HTTP/2, so a server that does has not understood the request.
	if err == nil || answer.Unsent || !s.refusesHTTP1(ctx, address) || !s.speaksHTTP2(ctx, address) || !s.refusesHTTP1(ctx, address) {
		return answer, err
	}
	s.onlyHTTP2.Store(address, true)
	request.HTTP2 = true
	return s.send(ctx, request)
}

func (s *Sender) refusesHTTP1(ctx context.Context, address string) bool {
	reply, connected := s.greet(ctx, address, "OPTIONS * HTTP/1.1\r\nHost: "+address+"\r\nConnection: close\r\n\r\n")
	if strings.HasPrefix(reply, "HTTP/") {
		s.onlyHTTP2.Store(address, false)
	}
	return connected && (reply == "" || isSettings(reply))
}

func (s *Sender) speaksHTTP2(ctx context.Context, address string) bool {
	const emptySettings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	reply, _ := s.greet(ctx, address, http2.ClientPreface+emptySettings)
	return isSettings(reply)
}

// isSettings recognises the frame with which every HTTP/2 server begins.
func isSettings(reply string) bool {
	frame, err := http2.ReadFrameHeader(strings.NewReader(reply))
	return err == nil && frame.Type == http2.FrameSettings && frame.StreamID == 0
}

// greet returns the beginning of the reply to a greeting, which is empty if the server hangs up.
func (s *Sender) greet(ctx context.Context, address, greeting string) (reply string, connected bool) {
	if ctx.Err() != nil {
		return "", false
	}
	conn, err := s.dial(ctx, address)
	if err != nil {
		return "", false
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	const frameHeader = 9
	_, _ = io.WriteString(conn, greeting) // a failure shows as an empty reply
	first, _ := io.ReadAll(io.LimitReader(conn, frameHeader))
	return string(first), ctx.Err() == nil
}
