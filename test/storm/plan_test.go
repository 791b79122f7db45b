//go:build storm && linux

package storm

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/test/harness"
)

// A plan is one run: its build, and what befalls the harness meanwhile. It depends on the seed and its number alone.
type plan struct {
	broken      bool
	experiments []experiment
	blows       []blow
}

// An experiment is a fault, and in a broken build the defect that it must find.
type experiment struct{ fault, defect string }

const (
	experimentsInRun = 10
	gate             = "gate: {witness: payments, call: 2}\n"
)

// faults are those that a sound relay survives.
var faults = []struct{ name, yaml string }{
	{"baseline", "steps: [start]\n"},
	{"deleted", "fault: {kind: pod-delete, target: deployment/worker}\n" + gate},
	{"slow", "fault: {kind: network, link: store, toxic: {type: latency, attributes: {latency: 300}}, for: 2s}\n" + gate},
	{"down", "fault: {kind: scale, target: deployment/store, for: 2s}\n" + gate},
	{"frozen", "fault: {kind: process-pause, target: deployment/store, for: 1s}\n" + gate},
}

// defects says where each of relay's is planted. The first shows at the witness, the second in one answer only, and the
// third only when the store is down.
var defects = map[string]string{"charges-again": "worker", "reopens": "api", "gives-up": "worker"}

func draw(seed uint64, number int, calm bool) plan {
	random := rand.New(rand.NewPCG(seed, uint64(number)))
	p := plan{broken: number%2 == 0}
	for range experimentsInRun {
		e := experiment{fault: faults[random.IntN(len(faults))].name}
		if p.broken {
			e.defect = []string{"charges-again", "reopens"}[random.IntN(2)]
		}
		if p.broken && e.fault == "down" {
			e.defect = "gives-up"
		}
		p.experiments = append(p.experiments, e)
	}
	for n := 1 + random.IntN(3); n > 0 && !calm; n-- {
		p.blows = append(p.blows, drawBlow(random))
	}
	slices.SortFunc(p.blows, func(a, b blow) int { return cmp.Compare(a.at, b.at) })
	return p
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

// build writes the run's project. A defect is set by each scenario, so that the e2e tests pass and every experiment runs.
func (p plan) build(t *testing.T) *harness.Repo {
	repo := harness.Relay(t, "none")
	for n, e := range p.experiments {
		name := fmt.Sprintf("e%d-%s", n+1, e.fault)
		// A job that was given up never ends, so there is nothing to wait for.
		deadline := 20 * time.Second
		if e.defect == "gives-up" {
			deadline = 4 * time.Second
		}
		text := fmt.Sprintf("version: 1\nname: %s\nhypothesis: The verdict is right.\noperation: job\nconverge: {deadline: %s}\n", name, deadline)
		for _, fault := range faults {
			if fault.name == e.fault {
				text += fault.yaml
			}
		}
		if e.defect != "" {
			text += fmt.Sprintf("env: {deployment/%s: {RELAY_DEFECT: %s}}\n", defects[e.defect], e.defect)
		}
		repo.Write("scenarios/"+name+".yaml", text)
	}
	return repo
}
