package server

import (
	"cmp"
	"io"
	"net/http"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

// A witness is the HTTP handler that stands in for one external service.
type witness struct {
	rig.Witness
	identifier identifier
	log        *callLog
	callers    *callers
}

func (w witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	// The call counts from here, whether or not its body arrives or its answer is ever sent.
	call := w.log.arrive(w.Name, w.callers.ip(r.RemoteAddr))
	id, err := w.identifier.identify(r)
	w.log.identified(call, id, err)
	// The server notices a caller that hangs up only once the body has been read to its end.
	_, _ = io.Copy(io.Discard, r.Body)
	gates := w.log.reach(call)

	delay := time.After(w.After)
	for _, g := range gates {
		w.log.hold(r.Context(), g)
	}
	select {
	case <-delay:
	case <-r.Context().Done():
		panic(http.ErrAbortHandler) // returning would send an answer that nobody configured
	}
	if len(w.Body) > 0 {
		out.Header().Set("Content-Type", "application/json")
	}
	for name, value := range w.Headers {
		out.Header().Set(name, value)
	}
	out.WriteHeader(cmp.Or(w.Status, http.StatusOK))
	_, _ = out.Write(w.Body) // losing the answer is what some faults are for
}
