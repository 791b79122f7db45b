package traffic

import (
	"slices"
	"time"
)

// MaxKinds bounds what one experiment adds to evidence.
const MaxKinds = 64

// A key is what makes two exchanges alike.
type key struct{ from, to, protocol, verb, summary string }

func (x Exchange) key() key { return key{x.From, x.To, x.Protocol, x.Verb, x.Summary} }

// A Reading is what only the harness knows of a record.
type Reading struct {
	// Origin is the experiment's start.
	Origin time.Time
	Hash   func(string) string
	// Unprobed lists the workloads that no probe has reached.
	Unprobed []string
	Hosts    Hosts
}

// startUpVerbs are what a process sends because it has started, whether or not it has work.
var startUpVerbs = []string{"SUB", "SUBSCRIBE", "CREATE", Lookup}

// Reduce leaves what evidence may hold.
func (r Record) Reduce(reading Reading) Digest {
	reduced := Digest{Exchanges: len(r.Exchanges) + r.Dropped, Faults: map[string]Meeting{}, Idle: slices.Clone(reading.Unprobed)}
	r.Exchanges = reading.Hosts.withoutFalseStrays(r.Exchanges)
	reduced.Strays, reduced.Excerpt = r.strays(reading), r.excerpt(reading)
	for fault, met := range r.Met {
		reduced.Faults[fault] = Meeting{Met: met}
	}
	var order []key
	alike := map[key][]Exchange{}
	for _, x := range r.Exchanges {
		if alike[x.key()] == nil {
			order = append(order, x.key())
		}
		alike[x.key()] = append(alike[x.key()], x)
	}
	for _, k := range order {
		met := slices.DeleteFunc(slices.Clone(alike[k]), func(x Exchange) bool { return x.Fault == "" })
		atRest := slices.DeleteFunc(slices.Clone(alike[k]), func(x Exchange) bool { return r.Until.Sub(x.At) >= r.Rest })
		// Any of the exchanges that were dropped may have been work.
		if r.Dropped > 0 || !isRoutine(alike[k], atRest) && !slices.Contains(startUpVerbs, k.verb) {
			reduced.Idle = slices.DeleteFunc(reduced.Idle, func(w string) bool { return w == k.from || w == k.to })
		}
		for fault, meeting := range reduced.Faults {
			if own := slices.DeleteFunc(slices.Clone(met), func(x Exchange) bool { return x.Fault != fault }); isRoutine(own, atRest) {
				meeting.Routine += len(own)
				meeting.RoutineCut = meeting.RoutineCut || slices.ContainsFunc(own, func(x Exchange) bool { return x.Cut })
				reduced.Faults[fault] = meeting
			}
		}
		if len(reduced.Kinds) == MaxKinds {
			continue
		}
		counted := Kind{
			From: k.from, To: k.to, Protocol: k.protocol, Verb: k.verb, Summary: reading.Hash(k.summary),
			Count: len(alike[k]), AtRest: len(atRest), Met: len(met), Outcomes: map[string]int{},
		}
		for _, x := range alike[k] {
			if x.Outcome != "" {
				counted.Outcomes[x.Outcome]++
			}
		}
		reduced.Kinds = append(reduced.Kinds, counted)
	}
	return reduced
}

// isRoutine reports whether some exchanges of one kind were only those that go on at rest too, as
// health checks and empty polls do. A poll that brought work has another answer, and a load adds to the rate.
func isRoutine(met, atRest []Exchange) bool {
	if len(met) == 0 || len(atRest) < 2 {
		return false
	}
	period := span(atRest) / time.Duration(len(atRest)-1)
	if period > 0 && len(met) > 2+2*int(span(met)/period) {
		return false
	}
	return !slices.ContainsFunc(met, func(x Exchange) bool { return x.Gated || !slices.ContainsFunc(atRest, x.resembles) })
}

func span(exchanges []Exchange) time.Duration {
	return exchanges[len(exchanges)-1].At.Sub(exchanges[0].At)
}

// resembles allows for a few bytes of difference, such as a counter's digits.
func (x Exchange) resembles(other Exchange) bool {
	near := func(a, b int64) bool { return max(a-b, b-a) <= 8 }
	return near(x.Sent, other.Sent) && (x.Cut || x.Outcome == "" || x.Outcome == other.Outcome && near(x.Received, other.Received))
}
