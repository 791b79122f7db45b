package witness

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/scenarios"
)

const (
	// maxIdentities and maxKeys bound the memory of one witness, at about 100 MiB each.
	maxIdentities = 3_000_000
	maxKeys       = 100_000
	// slowBody is how long a body may take before its call is reported as arriving. Without it, the count
	// of duplicates would be in doubt whenever a witness is busy.
	slowBody = 100 * time.Millisecond
	// timerSlack allows for a client whose timer fires a moment early.
	timerSlack = 10 * time.Millisecond
)

// A tally is what one witness has counted and done in one pass. Of a call's payload it keeps only what an answer under
// an idempotency key repeats.
type tally struct {
	pass context.Context
	end  context.CancelFunc

	mu       sync.Mutex
	counts   rig.Tally
	arriving map[int]time.Time
	// seen numbers the identities from 1.
	seen    map[web.Identity]int
	answers map[web.Identity]scenarios.Response
	// notBefore holds the time that a Retry-After has given for an identity.
	notBefore map[web.Identity]time.Time
}

func newTally(lifetime context.Context) *tally {
	t := &tally{
		counts: rig.Tally{Callers: map[string]int{}, Figures: map[string]int{}}, arriving: map[int]time.Time{},
		seen: map[web.Identity]int{}, answers: map[web.Identity]scenarios.Response{}, notBefore: map[web.Identity]time.Time{},
	}
	t.pass, t.end = context.WithCancel(lifetime)
	return t
}

// arrive returns the call's number.
func (t *tally) arrive(caller string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Calls++
	t.counts.Callers[caller]++
	t.arriving[t.counts.Calls] = time.Now()
	return t.counts.Calls
}

// arrived counts what is known of a call once it has been read.
func (t *tally) arrived(c call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.arriving[c.number].Add(timerSlack).Before(t.notBefore[c.identity]) {
		t.counts.Figures[field.EarlyRetries]++
	}
	delete(t.arriving, c.number)
	t.countRoute(c, field.Calls)
}

func (t *tally) countRoute(c call, figure string) {
	if c.route != "" {
		t.counts.Figures[field.OfRoute(c.route, figure)]++
	}
}

// repeats reports whether a call has an idempotency key under which the witness has acted already.
func (t *tally) repeats(c call) (repeated bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.key != nil {
		_, repeated = t.answers[*c.key]
	}
	return repeated
}

// An effect is what a call has done. Its identity is a number, and 0 if the call has none.
type effect struct {
	identity  int
	duplicate bool
}

// act gives a call its effect, if it has one and its key is new, and returns its answer.
func (t *tally) act(c call) (scenarios.Response, *effect) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !c.hasEffect {
		return c.answer, nil
	}
	if c.key != nil {
		if first, repeated := t.answers[*c.key]; repeated {
			return first, nil
		} else if len(t.answers) < maxKeys {
			t.answers[*c.key] = c.answer
		} else {
			c.unidentified = fmt.Errorf("a witness remembers no more than %d idempotency keys", maxKeys)
		}
	}
	t.counts.Figures[field.Effects]++
	t.countRoute(c, field.Effects)
	duplicates := t.counts.Duplicates
	t.identify(c)
	return c.answer, &effect{identity: t.seen[c.identity], duplicate: t.counts.Duplicates > duplicates}
}

// identify records an effect's identity, or the reason why it has none.
func (t *tally) identify(c call) {
	switch _, seen := t.seen[c.identity]; {
	case c.unidentified != nil:
	case seen:
		t.counts.Duplicates++
	case len(t.seen) < maxIdentities:
		t.seen[c.identity] = len(t.seen) + 1
	default:
		c.unidentified = fmt.Errorf("a witness remembers no more than %d identities", maxIdentities)
	}
	if c.unidentified != nil && t.counts.Unidentified == nil {
		t.counts.Unidentified = &rig.Unidentified{Call: c.number, Reason: c.unidentified.Error()}
	}
}

func (t *tally) answered(c call, status int, retryAfter string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Figures[field.OfStatus(status)]++
	if status < http.StatusBadRequest || len(t.notBefore) >= maxIdentities || c.identity == (web.Identity{}) {
		return
	}
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		t.notBefore[c.identity] = time.Now().Add(time.Duration(seconds) * time.Second)
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		t.notBefore[c.identity] = date
	}
}

func (t *tally) add(figure string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Figures[figure] += n
}

func (t *tally) calledBack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Figures[field.Callbacks]++
	t.counts.Figures[field.PendingCallbacks]--
}

func (t *tally) distrusted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Distrusted = true
}

func (t *tally) read() rig.Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := t.counts
	counts.Callers, counts.Figures = maps.Clone(counts.Callers), maps.Clone(counts.Figures)
	for _, since := range t.arriving {
		if time.Since(since) > slowBody {
			counts.Arriving++
		}
	}
	return counts
}
