package web

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// A Hit is a fault that has met one call.
type Hit struct {
	scenarios.Fault
	// Ended is closed when the fault is undone.
	Ended <-chan struct{}
}

// Wait lets the fault's delay pass, unless the fault is undone first.
func (h *Hit) Wait() {
	select {
	case <-time.After(h.Delay.Std()):
	case <-h.Ended:
	}
}

// Reaches reports whether the callee gets the call.
func (h *Hit) Reaches() bool { return h.Forward || h.Respond == nil && !h.Drop }

// Serve does to a call what the fault says. With no hit, the callee has the call as it is.
func (h *Hit) Serve(out http.ResponseWriter, r *http.Request, callee http.HandlerFunc) {
	switch {
	case h == nil:
		callee(out, r)
	case h.Respond != nil || h.Drop:
		h.replace(out, r, callee)
	case h.Forward:
		callee(BeforeAnswer(out, func(int) { h.Wait() }), r)
	default:
		// A request that is held up on its way still arrives, even if its caller has given up and sent another.
		h.Wait()
		// With a context that can never end, a ReverseProxy would watch the caller's connection by itself.
		detached, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		callee(out, r.WithContext(detached))
	}
}

func (h *Hit) replace(out http.ResponseWriter, r *http.Request, callee http.HandlerFunc) {
	if h.Forward {
		callee(discard{}, r)
	} else if r.ProtoMajor == 1 {
		// A client that is still sending would see a broken connection, and not the answer.
		_, _ = io.Copy(io.Discard, r.Body)
	}
	h.Wait()
	if h.Drop {
		panic(http.ErrAbortHandler)
	}
	if code := h.Respond.GRPCStatus; code != "" {
		out.Header().Set("Content-Type", "application/grpc")
		out.Header().Set("Grpc-Status", strconv.Itoa(slices.Index(scenarios.GRPCCodes, code)))
	}
	Answer(out, h.Respond.Status, h.Respond.Headers, h.Respond.JSON)
}

// Answer writes a status, by default 200, and a body if there is one.
func Answer(out http.ResponseWriter, status int, headers map[string]string, json *field.Value) {
	if json != nil {
		out.Header().Set("Content-Type", "application/json")
	}
	for name, value := range headers {
		out.Header().Set(name, value)
	}
	out.WriteHeader(max(status, http.StatusOK))
	if json != nil {
		_, _ = io.WriteString(out, json.String()) // losing the answer is what some faults are for
	}
}

// BeforeAnswer calls a function when the final status is about to be written.
func BeforeAnswer(out http.ResponseWriter, do func(status int)) http.ResponseWriter {
	return &watched{ResponseWriter: out, do: do}
}

type watched struct {
	http.ResponseWriter
	do   func(status int)
	once sync.Once
}

func (w *watched) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.once.Do(func() { w.do(status) })
	}
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets a handler flush.
func (w *watched) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// discard takes an answer that nobody will get.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
