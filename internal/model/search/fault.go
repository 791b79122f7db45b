package search

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/scenarios"
)

// fault lists the keys of a placement's fault, in YAML.
func (s *Search) fault(project scenarios.Project, f evidence.Placement) []string {
	p, m := s.Points[f.Point], moveNamed(f.Move)
	k := s.Kinds[p.Kind]
	keys := []string{"kind: " + string(m.kind)}
	switch {
	case m.name == stall || m.name == stallAnswer:
		stream := "downstream"
		if m.name == stall && !k.isDelivery() {
			stream = "upstream"
		}
		keys = append(keys, "held_only: true", "toxic: {type: timeout, stream: "+stream+"}")
	case m.kind == scenarios.Network:
		keys = append(keys, "held_only: true", "down: true", "for: 0s")
	case m.kind == scenarios.HTTP:
		keys = slices.Concat(keys, errorAnswer(project, k, m.name == failAfter))
	case m.kind == scenarios.ProcessPause:
		// The quiet period outlasts the project's longest timer, and so must a freeze.
		keys = append(keys, "target: "+m.target(k), fmt.Sprintf("for: %s", min(max(quiet(project)+time.Second, 5*time.Second), scenarios.DefaultFor.Std())))
	default:
		keys = append(keys, "target: "+m.target(k))
	}
	if within := (p.At + gateMargin).Round(5 * time.Second); within > 30*time.Second {
		keys = append(keys, fmt.Sprintf("within: %s", within))
	}
	return keys
}

// errorAnswer meets the call that the gate lets go.
func errorAnswer(project scenarios.Project, k Kind, forward bool) []string {
	keys, answer := link(project, k), "{status: 503}"
	if k.witness() != "" {
		keys = []string{"witness: " + k.witness()}
	}
	if k.Protocol == "grpc" {
		answer = "{grpc_status: UNAVAILABLE}"
	}
	keys = append(keys, "times: 1", "for: 0s", "respond: "+answer)
	if k.Protocol == "http" && k.Verb == strings.ToUpper(k.Verb) {
		keys = append(keys, "match: "+quoted("method == "+strconv.Quote(k.Verb)))
	}
	if forward {
		keys = append(keys, "forward: true")
	}
	return keys
}

func (s *Search) gate(project scenarios.Project, f evidence.Placement) string {
	p := s.Points[f.Point]
	return fmt.Sprintf("{%s, match: %s, call: %d, at: %s}", strings.Join(link(project, s.Kinds[p.Kind]), ", "), quoted(p.Match), p.Call, moveNamed(f.Move).at)
}

func link(project scenarios.Project, k Kind) []string {
	to := scenarios.Address{Host: k.To, Port: k.Port}
	if name := k.witness(); name != "" {
		to = scenarios.Address{Host: name, Port: cmp.Or(project.Witnesses[name].Port, 80)}
	}
	return []string{"from: " + k.From, "to: " + quoted(to.String())}
}

// A summary that is no longer than longestSummary is quoted whole.
const (
	longestSummary = 60
	longestPhrase  = 8
)

// match tells a kind from the others on its link. A long statement is known by a few words after one of its verbs, so that
// the scenario can be read, and outlasts a change to the rest.
func (s *Search) match(k Kind) string {
	words := strings.Fields(k.Summary)
	for length := 3; length <= longestPhrase && len(k.Summary) > longestSummary; length++ {
		for i := 0; i+length <= len(words); i++ {
			phrase := strings.TrimLeft(strings.Join(words[i:i+length], " "), "(")
			verb, _, _ := strings.Cut(strings.ToUpper(phrase), " ")
			shared := func(other Kind) bool {
				return other != k && other.sameLink(k) && strings.Contains(other.Summary, phrase)
			}
			if slices.Contains([]string{"SELECT", "INSERT", "UPDATE", "DELETE"}, verb) && strings.Contains(k.Summary, phrase) && !slices.ContainsFunc(s.Kinds, shared) {
				return "summary.contains(" + strconv.Quote(phrase) + ")"
			}
		}
	}
	return "summary == " + strconv.Quote(k.Summary)
}
