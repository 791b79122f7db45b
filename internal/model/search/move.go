package search

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/scenarios"
)

// A move is one way to break an exchange.
type move struct {
	name string
	kind scenarios.FaultKind
	// at is the moment at which the gate holds the exchange.
	at string
	// promise is how likely it is to show a defect, beside the others.
	promise float64
	// words say what happens, of the caller (1), the exchange (2) and the callee (3).
	words string
	// onReads is whether it teaches anything at an exchange that has no effect, and again whether it may be a second fault.
	onReads, again bool
}

// The moves that need more than their kind to be written out.
const (
	fail        = "fail"
	failAfter   = "fail-after"
	killBefore  = "kill-before"
	killCallee  = "kill-callee"
	stall       = "stall"
	stallAnswer = "stall-answer"
)

// moves are in order, from the mildest.
var moves = []move{
	{"lose", scenarios.Network, scenarios.AtRequest, 0.6, "%[2]s from %[1]s is lost on its way to %[3]s", false, true},
	{"lose-answer", scenarios.Network, scenarios.AtResponse, 1, "%[3]s has had %[2]s from %[1]s, and its answer is lost", true, true},
	{fail, scenarios.HTTP, scenarios.AtRequest, 0.6, "%[3]s turns %[2]s from %[1]s away with an error", true, true},
	{failAfter, scenarios.HTTP, scenarios.AtRequest, 0.9, "%[3]s acts on %[2]s from %[1]s, and then answers with an error", false, true},
	{"delete", scenarios.PodDelete, scenarios.AtResponse, 0.3, "the pod of %[1]s is deleted while %[3]s answers its %[2]s", false, false},
	{killBefore, scenarios.ContainerKill, scenarios.AtRequest, 0.8, "%[1]s is killed before its %[2]s has reached %[3]s", true, true},
	{"kill", scenarios.ContainerKill, scenarios.AtResponse, 1, "%[1]s is killed once %[3]s has acted on its %[2]s", false, true},
	{"freeze", scenarios.ProcessPause, scenarios.AtResponse, 0.4, "%[1]s freezes before it has read the answer of %[3]s to its %[2]s", true, false},
	{killCallee, scenarios.ContainerKill, scenarios.AtResponse, 0.4, "%[3]s is killed just after it has answered %[2]s from %[1]s", false, false},
	{stall, scenarios.Network, scenarios.AtRequest, 0.5, "the connection of %[1]s to %[3]s goes silent before %[2]s arrives", true, false},
	{stallAnswer, scenarios.Network, scenarios.AtResponse, 0.3, "the connection of %[1]s to %[3]s goes silent before the answer to %[2]s", false, false},
}

// wordsOfDelivery replace the words of the moves that fit a broker's delivery, which goes from the callee to the caller.
var wordsOfDelivery = map[string]string{
	"lose":     "%[2]s from %[3]s is lost on its way to %[1]s",
	killBefore: "%[1]s is killed before %[2]s from %[3]s has reached it",
}

func (m move) wordsFor(k Kind) string {
	if k.isDelivery() {
		return cmp.Or(wordsOfDelivery[m.name], m.words)
	}
	return m.words
}

// mildness is lower for a milder move.
func mildness(name string) int {
	return slices.IndexFunc(moves, func(m move) bool { return m.name == name })
}

func moveNamed(name string) move { return moves[mildness(name)] }

// target is the workload whose process the move hits, or empty.
func (m move) target(k Kind) string {
	switch {
	case !m.kind.HasVictim():
		return ""
	case m.name == killCallee:
		return k.To
	}
	return k.From
}

// movesAt lists the moves that fit a point and the bounds, less those that could only repeat another trial.
func (s *Search) movesAt(p Point) []move {
	k := s.Kinds[p.Kind]
	// A kill just before an exchange leaves what a kill just after the one before it does, if that can be held.
	coveredByPrevious := p.Previous != none && !s.Kinds[p.Previous].OneWay
	return slices.DeleteFunc(slices.Clone(moves), func(m move) bool {
		spared := slices.ContainsFunc(s.Bounds.Spare, func(w scenarios.Workload) bool { return w.String() == m.target(k) })
		return spared || !slices.Contains(s.Bounds.Faults, m.kind) ||
			k.OneWay && m.at == scenarios.AtResponse ||
			k.onlyReads() && !m.onReads ||
			p.After != nil && !m.again ||
			m.kind == scenarios.HTTP && !k.isCall() ||
			m.name == killBefore && coveredByPrevious ||
			m.name == killCallee && (k.witness() != "" || k.To == k.From)
	})
}
