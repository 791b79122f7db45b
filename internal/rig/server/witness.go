package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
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

const (
	// maxIdentities bounds the memory of one witness, at about 100 MiB.
	maxIdentities = 3_000_000
	// slowBody is how long a body may take before its call is reported as arriving. Without it, the count
	// of duplicates would be in doubt whenever a witness is busy.
	slowBody = 100 * time.Millisecond
)

// A callLog counts the calls of all witnesses, and holds the gates that wait for them. It keeps no payloads.
type callLog struct {
	mu      sync.Mutex
	tallies map[string]*tally
	passes  map[string]bool
	gates   map[string]*gate
}

// A tally is guarded by its callLog's lock.
type tally struct {
	rig.Tally
	seen     map[identity]struct{}
	arriving map[int]time.Time
}

// A call belongs to the tally of the pass in which it began to arrive.
type call struct {
	witness, caller string
	tally           *tally
	number          int
}

func newCallLog(witnesses []rig.Witness) *callLog {
	l := &callLog{tallies: map[string]*tally{}, passes: map[string]bool{}, gates: map[string]*gate{}}
	for _, w := range witnesses {
		l.tallies[w.Name] = newTally()
	}
	return l
}

func newTally() *tally {
	return &tally{Tally: rig.Tally{Callers: map[string]int{}}, seen: map[identity]struct{}{}, arriving: map[int]time.Time{}}
}

func (l *callLog) arrive(witness, caller string) call {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tallies[witness]
	t.Calls++
	t.Callers[caller]++
	t.arriving[t.Calls] = time.Now()
	return call{witness: witness, caller: caller, tally: t, number: t.Calls}
}

// identified records a call's identity, or the reason why it has none.
func (l *callLog) identified(c call, id identity, reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := c.tally
	delete(t.arriving, c.number)
	switch _, seen := t.seen[id]; {
	case reason != nil:
	case seen:
		t.Duplicates++
	case len(t.seen) < maxIdentities:
		t.seen[id] = struct{}{}
	default:
		reason = fmt.Errorf("a witness remembers no more than %d identities", maxIdentities)
	}
	if reason != nil && t.Unidentified == nil {
		t.Unidentified = &rig.Unidentified{Call: c.number, Reason: reason.Error()}
	}
}

// reach returns the gates that hold this call.
func (l *callLog) reach(c call) []*gate {
	l.mu.Lock()
	defer l.mu.Unlock()
	var reached []*gate
	for _, g := range l.gates {
		if g.count(c.witness, c.caller) {
			reached = append(reached, g)
		}
	}
	return reached
}

func (l *callLog) recount(_ context.Context, request rig.RecountRequest) (struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.passes[request.Pass] {
		l.passes[request.Pass] = true
		for name := range l.tallies {
			l.tallies[name] = newTally()
		}
	}
	return struct{}{}, nil
}

func (l *callLog) status(context.Context, struct{}) (rig.Status, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	status := rig.Status{Witnesses: map[string]rig.Tally{}}
	for name, t := range l.tallies {
		counts := t.Tally
		counts.Callers = maps.Clone(t.Callers)
		for _, since := range t.arriving {
			if time.Since(since) > slowBody {
				counts.Arriving++
			}
		}
		status.Witnesses[name] = counts
	}
	for _, g := range l.gates {
		status.Holding = status.Holding || g.Holding
	}
	return status, nil
}
