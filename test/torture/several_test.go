//go:build real

package torture

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

// The link turns slow, and then the store goes down under it.
const slowThenDown = `faults:
  slow: {kind: network, link: store, toxic: {type: latency, attributes: {latency: 50}}, for: 1s}
  down: {kind: scale, target: deployment/store, for: 1s, gate: {witness: payments, call: 2}}
steps: [inject: slow, start, inject: down]
`

// The store loses its pod twice, while the worker is frozen.
const deletedTwice = `faults:
  kill: {kind: pod-delete, target: deployment/store}
  hold: {kind: process-pause, target: deployment/worker, for: 1s, gate: {witness: payments, call: 2}}
steps: [start, inject: hold, inject: kill, restore: kill, inject: kill]
`

var severalBatches = []batch{
	{group: crashes, name: "several-crash", play: crash(killBoth), cases: []trial{
		{name: "two-faults-in-force", scenario: slowThenDown, at: "@down." + inForce, lands: downAndUp, orGap: true, inspect: bothUndone},
		{name: "one-of-two-undone", scenario: slowThenDown, at: "@down.after-restored", lands: downAndUp, orGap: true, inspect: bothUndone},
	}},
	{group: nobody, name: "several-recover", play: terminate, cases: []trial{
		{name: "recover-undoes-two-faults", scenario: slowThenDown, at: "@down." + inForce, lands: downAndUp, inspect: bothUndone},
	}},
	{group: targets, name: "several-targets", cases: []trial{
		{name: "two-faults-overlap", scenario: slowThenDown, lands: downAndUp, inspect: bothUndone},
		{name: "repeat-hits-the-replacement", scenario: deletedTwice, lands: slices.Concat(oneDeletion, oneDeletion)},
		{
			name: "bystander-replaced-between-faults", scenario: slowThenDown, at: "@down.after-prepared", want: verdict.TargetChanged, says: "deleted or replaced",
			meddle: replacePod, inspect: func(s *scene) { s.wantUndone("slow"); storeIsBack(s) },
		},
	}},
}

var oneOfTwoStays = trial{
	name: "one-of-two-undos-refused", scenario: slowThenDown, at: "@down." + aboutToRestore, meddle: forbidReplicas(1),
	lands: downAndUp[:1], want: verdict.RollbackFailed, says: "fault down", meanwhile: allowReplicas,
	inspect: func(s *scene) { s.wantUndone("slow") },
}

func (s *scene) wantUndone(link string) {
	if j, state := s.journalOf("@"+link), s.link(link).State; j.State() != journal.Restored || !j.Reached(journal.Injecting) || state != rig.Restored {
		s.Errorf("want %s applied and undone, got %v, and %s in the rig", link, j.Transitions, state)
	}
}

func bothUndone(s *scene) {
	s.wantUndone("slow")
	storeIsBack(s)
	startedOnce(s)
	if j := s.journalOf("@down"); len(j.Transitions) != len(journal.States()) {
		s.Errorf("want down proved and undone, got %v", j.Transitions)
	}
}
