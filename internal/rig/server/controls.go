package server

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/sender"
)

func (s *server) controls() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+rig.PathIdentify, control(s.identify))
	mux.Handle("POST "+rig.PathStatus, control(s.calls.status))
	mux.Handle("POST "+rig.PathRecount, control(s.calls.recount))
	mux.Handle("POST "+rig.PathGate, control(s.calls.handleGate))
	mux.Handle("POST "+rig.PathFault, control(s.handleLink))
	mux.Handle("POST "+rig.PathExchange, control(sender.New(s.network.Tunnel).Exchange))
	mux.HandleFunc("POST "+rig.PathTunnel, s.tunnel)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !rig.TokenMatches(r.Header.Get(rig.TokenHeader), s.tokenHash):
			http.Error(w, "wrong token", http.StatusUnauthorized)
		case r.URL.Path != rig.PathIdentify && r.Header.Get(rig.InstanceHeader) != s.instance:
			http.Error(w, "another instance", http.StatusGone)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

func (s *server) identify(context.Context, struct{}) (string, error) { return s.instance, nil }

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
