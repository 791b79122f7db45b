package search

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/scenarios"
)

const shop = `
version: 1
name: shop
deploy: {sources: [{manifests: deploy}]}
workers: [deployment/worker]
witnesses: {bank: {identity: body.n, port: 8443}}
operations:
  order:
    start: [{http: {url: "http://api/orders"}, fields: {state: body.state}}]
    terminal: state == "it's done" // at last
    steady: {worker_restarts: 0}
    invariants: {paid-once: physical_external_calls == 1}
  bare:
    start: [{http: {url: "http://api/orders"}}]
    steady: {worker_restarts: 0}
scenarios: [scenarios/*.yaml]
`

func shopProject(t *testing.T) scenarios.Project {
	p, err := scenarios.ParseProject("shakedown.yaml", []byte(shop))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

const (
	lock     = `WITH held AS (UPDATE jobs SET until = now() WHERE id = $1 AND holder = $2 RETURNING id) `
	intend   = lock + `INSERT INTO "calls" VALUES ($3, 'x')`
	conclude = lock + `UPDATE calls SET state = $3`
	resume   = `SELECT state FROM calls`
	poll     = `SELECT id FROM jobs WHERE due`
)

// A world plays an application in place of a cluster: a worker that polls, and pays for some cases.
type world struct {
	cases int
	// breaks names the check that a trial violates, or nothing.
	breaks func(s *Search, t Trial) string
	noise  *rand.Rand
}

func (w world) traffic(s *Search, t Trial) traffic.Record {
	var record traffic.Record
	now, calls := time.Unix(0, 0), map[string]int{}
	var say func(to, protocol, verb, summary string)
	say = func(to, protocol, verb, summary string) {
		x := traffic.Exchange{At: now, From: "deployment/worker", Caller: "worker-a", To: to, Protocol: protocol, Verb: verb, Summary: summary}
		if isWorkload(to) {
			x.Port = 5432
		}
		calls[summary]++
		if len(t.Faults) > 0 {
			p := s.Points[t.Faults[0].Point]
			x.Gated = s.Kinds[p.Kind].Summary == summary && p.Call == calls[summary]
		}
		record.Exchanges, now = append(record.Exchanges, x), now.Add(100*time.Millisecond)
		if x.Gated && t.Faults[0].Move == "kill" {
			say("statefulset/db", "postgres", "SELECT", resume)
			say("deployment/api", "grpc", "POST", "POST /shop.Jobs/Resume")
		}
	}
	for range w.cases {
		if w.noise.IntN(4) == 0 {
			say("statefulset/db", "postgres", "SELECT", poll)
		}
		say("statefulset/db", "postgres", "WITH", intend)
		say("witness/bank", "http", "POST", "POST /charges")
		say("statefulset/db", "postgres", "WITH", conclude)
	}
	say("deployment/api", "http", "PUT", "PUT /jobs/:id")
	say(traffic.Outside, "tcp", traffic.Connect, "10.0.0.1:80")
	for settled := now; now.Sub(settled) < 6*time.Second; now = now.Add(900 * time.Millisecond) {
		say("statefulset/db", "postgres", "SELECT", poll)
		record.Until, record.Rest = now, now.Sub(settled)
	}
	return record
}

// search runs one to its end, and saves and loads it at every round as a worker does. Trials end in a shuffled order.
func (w world) search(t *testing.T, bounds scenarios.Explore, options Options) *Search {
	w.noise = rand.New(rand.NewPCG(uint64(options.Seed), 0))
	s := New(bounds, options)
	for {
		s.Plan(5 - len(s.where(isOpen)))
		open := s.where(isOpen)
		if len(open) == 0 || s.Halted() {
			return s
		}
		trial := open[w.noise.IntN(len(open))]
		trial.Result, trial.Proved = evidence.Held, true
		if w.breaks != nil {
			if check := w.breaks(s, trial); check != "" {
				trial.Result, trial.Violated = evidence.Broke, []string{check}
			}
		}
		s.Record(trial.Trial, w.traffic(s, trial))
		text, err := json.Marshal(s)
		if s = new(Search); errors.Join(err, json.Unmarshal(text, s)) != nil {
			t.Fatal("the search cannot be saved")
		}
	}
}

// spell gives a trial's faults as move@summary.
func spell(s *Search, t Trial) (all []string) {
	for _, f := range t.Faults {
		all = append(all, fmt.Sprintf("%s@%s", f.Move, s.Kinds[s.Points[f.Point].Kind].Summary))
	}
	return all
}
