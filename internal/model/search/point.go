package search

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
)

// A Point is the exchange that is the Call-th of its Kind since the operation began.
type Point struct {
	Operation string `json:"operation"`
	Kind      int    `json:"kind"`
	Call      int    `json:"call"`
	// Pod numbers the caller among the pods of one pass.
	Pod int `json:"pod"`
	// Previous is the kind of the same pod's exchange before it, or none.
	Previous int `json:"previous"`
	// At is how long after the first exchange it came.
	At time.Duration `json:"at"`
	// NearEffect is whether the same pod calls a witness just before or after it.
	NearEffect bool `json:"near_effect,omitempty"`
	// After is the fault whose recovery it belongs to, or nil.
	After *evidence.Placement `json:"after,omitempty"`
	// Match chooses its kind in a gate.
	Match string `json:"match"`

	gated bool
}

const none = -1

// A habit is how an operation goes unharmed.
type habit struct {
	// Passes holds the exchanges of each pass until all have ended, by trial.
	Passes map[int][]Point `json:"passes,omitempty"`
	// Routine lists the kinds that go on at rest at much the same rate: polls, health checks, and what the probes cause.
	Routine []int `json:"routine,omitempty"`
	// Most is how often each kind came in any pass, and Steps lists every kind with each kind that came before it.
	Most  map[int]int `json:"most,omitempty"`
	Steps [][2]int    `json:"steps,omitempty"`
}

func (p Point) step() [2]int { return [2]int{p.Previous, p.Kind} }

// mostOfAKind bounds the points of one kind. Under a load, its neighbours vary without end and teach nothing.
const mostOfAKind = 4

func (s *Search) learn(t Trial, record traffic.Record) {
	h := s.Habits[t.Operation]
	if t.Result != evidence.Held {
		s.learnAgain(t)
		return
	}
	if h.Passes == nil {
		h.Passes = map[int][]Point{}
	}
	h.Passes[t.Number], h.Routine = s.sequence(t.Operation, record), append(h.Routine, s.routine(record)...)
	if len(h.Passes) == passes {
		s.Points = append(s.Points, s.distil(h)...)
	}
}

// learnAgain replaces a pass that the harness spoilt, a few times.
func (s *Search) learnAgain(t Trial) {
	if t.Result == evidence.Unclear && len(s.where(func(o Trial) bool { return o.Purpose == evidence.Learn && o.Operation == t.Operation })) < 2*passes {
		s.add(Trial{Trial: evidence.Trial{Purpose: evidence.Learn, Operation: t.Operation}})
	}
}

// failedUnharmed returns the pass that shows that an operation cannot be searched, or nil.
func (s *Search) failedUnharmed() *Trial {
	for i, t := range s.Trials {
		if t.Purpose != evidence.Learn || isOpen(t) || t.Result == evidence.Held {
			continue
		}
		hopeful := s.where(func(o Trial) bool {
			return o.Purpose == evidence.Learn && o.Operation == t.Operation && (isOpen(o) || o.Result == evidence.Held)
		})
		if len(hopeful) < passes {
			return &s.Trials[i]
		}
	}
	return nil
}

// sequence counts a record's exchanges as a gate does. It stops where the record has a hole, since the counts then do.
func (s *Search) sequence(operation string, record traffic.Record) (all []Point) {
	exchanges, calls := record.Exchanges, map[int]int{}
	if record.Dropped > 0 {
		exchanges = exchanges[:len(exchanges)/2]
	}
	pods := map[string]int{}
	for _, x := range exchanges {
		kind, holdable := s.kindOf(x)
		if !holdable {
			continue
		}
		calls[kind]++
		pods[x.Caller] = cmp.Or(pods[x.Caller], len(pods)+1)
		all = append(all, Point{Operation: operation, Kind: kind, Call: calls[kind], Pod: pods[x.Caller], At: x.At.Sub(exchanges[0].At), gated: x.Gated})
	}
	return all
}

// routine lists the kinds whose rate at rest explains how often they came before it.
func (s *Search) routine(record traffic.Record) (kinds []int) {
	if len(record.Exchanges) == 0 || record.Rest <= 0 {
		return nil
	}
	settled := record.Until.Add(-record.Rest)
	busy, atRest := map[int]float64{}, map[int]float64{}
	for _, x := range record.Exchanges {
		if kind, holdable := s.kindOf(x); holdable && x.At.Before(settled) {
			busy[kind]++
		} else if holdable {
			atRest[kind]++
		}
	}
	ratio := settled.Sub(record.Exchanges[0].At).Seconds() / record.Rest.Seconds()
	for kind := range s.Kinds {
		if atRest[kind] > 0 && busy[kind] <= 2+2*atRest[kind]*ratio {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// work leaves the routine out of a sequence, and gives each exchange its neighbours.
func (s *Search) work(h *habit, sequence []Point) (work []Point) {
	latest := map[int]int{}
	for _, p := range sequence {
		if slices.Contains(h.Routine, p.Kind) && !p.gated {
			continue
		}
		p.Previous = none
		if i, has := latest[p.Pod]; has {
			p.Previous, p.NearEffect = work[i].Kind, s.Kinds[work[i].Kind].witness() != ""
			work[i].NearEffect = work[i].NearEffect || s.Kinds[p.Kind].witness() != ""
		}
		latest[p.Pod], work = len(work), append(work, p)
	}
	return work
}

// distil keeps the exchanges that every pass had. Of those of one kind, it keeps the first after each other kind, and the last.
func (s *Search) distil(h *habit) []Point {
	var first []Point
	least := map[int]int{}
	h.Most = map[int]int{}
	for i, number := range slices.Sorted(maps.Keys(h.Passes)) {
		work, calls := s.work(h, h.Passes[number]), map[int]int{}
		for _, p := range work {
			calls[p.Kind], h.Most[p.Kind] = p.Call, max(h.Most[p.Kind], p.Call)
			if !slices.Contains(h.Steps, p.step()) {
				h.Steps = append(h.Steps, p.step())
			}
		}
		if i == 0 {
			first, least = work, calls
		}
		for kind := range least {
			least[kind] = min(least[kind], calls[kind])
		}
	}
	h.Passes = nil
	first = slices.DeleteFunc(first, func(p Point) bool { return p.Call > least[p.Kind] })
	return s.distinct(first, func(p Point) bool { return p.Call == least[p.Kind] })
}

// distinct keeps the first few exchanges of each kind that follow different kinds, and any that must stay.
func (s *Search) distinct(work []Point, stays func(Point) bool) (points []Point) {
	seen, kept := map[[2]int]bool{}, map[int]int{}
	for _, p := range work {
		if !seen[p.step()] && kept[p.Kind] < mostOfAKind-1 || stays(p) {
			seen[p.step()], p.Match = true, s.match(s.Kinds[p.Kind])
			kept[p.Kind]++
			points = append(points, p)
		}
	}
	return points
}

// learnRecovery adds the exchanges that a fault brought about: those that come more often than ever unharmed, or in another order.
func (s *Search) learnRecovery(t Trial, record traffic.Record) {
	h, fault := s.Habits[t.Operation], t.Faults[0]
	work := s.work(h, s.sequence(t.Operation, record))
	gate := slices.IndexFunc(work, func(p Point) bool { return p.gated })
	if gate < 0 {
		return
	}
	calls := map[int]int{}
	for _, p := range work {
		calls[p.Kind] = p.Call
	}
	recovery := slices.DeleteFunc(work[gate+1:], func(p Point) bool { return calls[p.Kind] <= h.Most[p.Kind] && slices.Contains(h.Steps, p.step()) })
	for _, p := range s.distinct(recovery, func(Point) bool { return false }) {
		p.After = &fault
		s.Points = append(s.Points, p)
	}
}
