package search

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

const (
	// leastRest is how long an unharmed pass is watched at rest, to tell its polls from its work.
	leastRest = 6 * time.Second
	// patience is how long a caller may wait on a silent connection. It outlasts the usual timeouts of 30 and 60 seconds.
	patience = 90 * time.Second
	// gateMargin is how much later than when it was learnt a point may come.
	gateMargin = 25 * time.Second
)

// Name names a trial's scenario after its last fault. The digest tells apart those that read alike.
func (s *Search) Name(t evidence.Trial) string {
	if len(t.Faults) == 0 {
		return "unharmed"
	}
	digest := sha256.New()
	s.identify(digest, t.Faults)
	f := keyOf(t.Faults)
	k := s.Kinds[s.Points[f.Point].Kind]
	words := notInName.ReplaceAllString(f.Move+"-"+path.Base(k.From)+"-"+path.Base(k.To), "-")
	return fmt.Sprintf("%.33s-%.3x", words, digest.Sum(nil))
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Story says in words what a trial does. It has none of the application's.
func (s *Search) Story(t evidence.Trial) string {
	var parts []string
	for _, f := range t.Faults {
		p := s.public(f.Point)
		parts = append(parts, fmt.Sprintf(moveNamed(f.Move).wordsFor(s.Kinds[s.Points[f.Point].Kind]), path.Base(p.From), p.Exchange(), path.Base(p.To)))
	}
	return cmp.Or(strings.Join(parts, ", and then "), "nothing goes wrong")
}

// Scenario writes a trial as an ordinary scenario of the project.
func (s *Search) Scenario(project scenarios.Project, t evidence.Trial) []byte {
	operation := project.Operations[t.Operation]
	byInvariants := len(operation.Invariants) > 0 && len(t.Faults) > 0
	claim := "reaches its steady state"
	if byInvariants {
		claim = "keeps its invariants"
	}
	lines := []string{
		fmt.Sprintf("version: %d", scenarios.Version),
		"name: " + s.Name(t),
		"hypothesis: " + quoted(fmt.Sprintf("The operation %s %s when %s.", t.Operation, claim, s.Story(t))),
		"operation: " + quoted(t.Operation),
	}
	lines = slices.Concat(lines, s.faults(project, t), s.steps(operation, t))
	if byInvariants {
		lines = append(lines, "only_invariants: true")
	} else if allowed := s.restarts(project, t); len(allowed) > 0 {
		lines = append(lines, "expect: {"+strings.Join(allowed, ", ")+"}")
	}
	switch {
	case len(t.Faults) == 0 && quiet(project) < leastRest:
		lines = append(lines, fmt.Sprintf("converge: {quiet: %s}", leastRest))
	case len(t.Faults) > 0 && s.Bounds.Deadline > 0:
		lines = append(lines, fmt.Sprintf("converge: {deadline: %s}", s.Bounds.Deadline))
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}

func quiet(project scenarios.Project) time.Duration {
	if project.Converge == nil || project.Converge.Quiet == nil {
		return scenarios.DefaultQuiet.Std()
	}
	return project.Converge.Quiet.Std()
}

// quoted makes a YAML scalar of any one line.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// faultNames are in the order of their names, which is the order in which a scenario injects them.
var faultNames = []string{"first", "second"}

func (s *Search) faults(project scenarios.Project, t evidence.Trial) (lines []string) {
	if len(t.Faults) == 1 {
		return []string{"fault: {" + strings.Join(s.fault(project, t.Faults[0]), ", ") + "}", "gate: " + s.gate(project, t.Faults[0])}
	}
	for i, f := range t.Faults {
		if i == 0 {
			lines = append(lines, "faults:")
		}
		lines = append(lines, "  "+faultNames[i]+":")
		for _, key := range append(s.fault(project, f), "gate: "+s.gate(project, f)) {
			lines = append(lines, "    "+key)
		}
	}
	return lines
}

// steps is empty unless a connection stalls. The work must then end while that lasts, which takes a timeout.
func (s *Search) steps(operation scenarios.Operation, t evidence.Trial) []string {
	if !slices.ContainsFunc(t.Faults, func(f evidence.Placement) bool { return f.Move == stall || f.Move == stallAnswer }) {
		return nil
	}
	injections, ended := "inject", "!"+field.Starting("")
	if len(t.Faults) > 1 {
		injections = "inject: " + strings.Join(faultNames, ", inject: ")
	}
	if terminal := strings.TrimSpace(operation.Terminal); strings.Contains(terminal, "//") {
		ended += " && (" + terminal + "\n)" // it may end in a comment
	} else if terminal != "" {
		ended += " && (" + terminal + ")"
	}
	return []string{fmt.Sprintf("steps: [start, %s, {wait: %q, within: %s}]", injections, ended, max(patience, s.Bounds.Deadline.Std()))}
}

// restarts allows those that the faults cause, where the steady state counts them.
func (s *Search) restarts(project scenarios.Project, t evidence.Trial) (allowed []string) {
	most := map[string]int{}
	for _, f := range t.Faults {
		if m := moveNamed(f.Move); m.kind.Traits().Restarts {
			target := m.target(s.Kinds[s.Points[f.Point].Kind])
			most[field.OfWorkload(path.Base(target), field.Restarts)]++
			if slices.ContainsFunc(project.Workers, func(w scenarios.Workload) bool { return w.String() == target }) {
				most[field.WorkerRestarts]++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(most)) {
		if want, counted := project.Operations[t.Operation].Steady[name]; counted && want.Exceeded(field.Int(most[name])) {
			allowed = append(allowed, fmt.Sprintf("%s: {max: %d}", name, most[name]))
		}
	}
	return allowed
}
