package witness

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

const (
	// maxIdentities bounds the memory of one witness, at about 100 MiB.
	maxIdentities = 3_000_000
	// slowBody is how long a body may take before its call is reported as arriving. Without it, the count
	// of duplicates would be in doubt whenever a witness is busy.
	slowBody = 100 * time.Millisecond
)

// A tally counts one witness's calls in one pass. It keeps no payloads.
type tally struct {
	mu       sync.Mutex
	counts   rig.Tally
	seen     map[identity]struct{}
	arriving map[int]time.Time
}

func newTally() *tally {
	return &tally{counts: rig.Tally{Callers: map[string]int{}}, seen: map[identity]struct{}{}, arriving: map[int]time.Time{}}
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

// identified records a call's identity, or the reason why it has none.
func (t *tally) identified(call int, id identity, reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.arriving, call)
	switch _, seen := t.seen[id]; {
	case reason != nil:
	case seen:
		t.counts.Duplicates++
	case len(t.seen) < maxIdentities:
		t.seen[id] = struct{}{}
	default:
		reason = fmt.Errorf("a witness remembers no more than %d identities", maxIdentities)
	}
	if reason != nil && t.counts.Unidentified == nil {
		t.counts.Unidentified = &rig.Unidentified{Call: call, Reason: reason.Error()}
	}
}

func (t *tally) read() rig.Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := t.counts
	counts.Callers = maps.Clone(counts.Callers)
	for _, since := range t.arriving {
		if time.Since(since) > slowBody {
			counts.Arriving++
		}
	}
	return counts
}
