//go:build linux

package server

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

func (s *Server) serveControls(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: http.HandlerFunc(s.authenticate), ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols),
		// A stalled tunnel must not use up the flow-control window that it shares with the controls. The stream
		// limit allows for every request of the longest stream probe, since they may all hang.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 1 << 17, MaxReceiveBufferPerConnection: 4<<20 - 1, MaxReceiveBufferPerStream: 64 << 10},
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.Serve(listener)
}

// authenticate passes a request to the one namespace that its token is for.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request) {
	uid, token := r.Header.Get(rig.NamespaceHeader), r.Header.Get(rig.TokenHeader)
	switch n := s.namespace(uid); {
	case r.URL.Path == rig.PathIdentify:
		control(func(context.Context, struct{}) (string, error) { return s.instance, nil })(w, r)
	case r.Header.Get(rig.InstanceHeader) != s.instance:
		http.Error(w, "another instance", http.StatusGone)
	case r.URL.Path == rig.PathEnrol:
		control(func(ctx context.Context, e rig.Enrolment) (rig.Enrolled, error) { return s.enrol(ctx, uid, token, e) })(w, r)
	case n == nil || !rig.TokenMatches(token, n.tokenHash):
		http.Error(w, "wrong token", http.StatusUnauthorized)
	default:
		n.controls.ServeHTTP(w, r)
	}
}

func control[In, Out any](do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		out, err := do(r.Context(), in)
		_ = rig.WriteReply(w, out, err) // a caller that has gone will ask again
	}
}
