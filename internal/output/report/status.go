package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A status is a verdict, or the reason why there is none. The order is that of a report: failures first.
type status int

const (
	failed status = iota
	refused
	inconclusive
	notRun
	passed
	notChosen
)

func (s status) String() string {
	return [...]string{"failed", "refused", "inconclusive", "not run", "passed", "not chosen"}[s]
}

// Sign tells statuses apart where there is no colour.
func (s status) Sign() string { return [...]string{"✕", "⊘", "?", "–", "✓", "–"}[s] }

// Tone is the status's class in the style sheet.
func (s status) Tone() string { return [...]string{"bad", "bad", "unsure", "idle", "good", "idle"}[s] }

func statusOf(v verdict.Verdict) status {
	return [...]status{verdict.Failed: failed, verdict.Refused: refused, verdict.Inconclusive: inconclusive, verdict.Passed: passed}[v]
}

// A stage is one of the judged stages, whether or not the evidence lists it.
type stage struct {
	evidence.Stage
	Status status
}

func stages(run evidence.Run) []stage {
	var all []stage
	names := evidence.Judged()
	if run.Search != nil {
		names = run.RequiredStages()
	}
	for _, name := range names {
		s := stage{evidence.Stage{Name: name}, notRun}
		if i := slices.IndexFunc(run.Stages, func(s evidence.Stage) bool { return s.Name == name }); i >= 0 && !run.Stages[i].Skipped {
			s = stage{run.Stages[i], statusOf(run.Stages[i].Verdict)}
		}
		all = append(all, s)
	}
	return all
}

// Took is empty for a stage that has no times.
func (s stage) Took() string {
	if s.Started.IsZero() || s.Ended.IsZero() {
		return ""
	}
	return span(s.Ended.Sub(s.Started))
}

// An entry is one of the contract's scenarios, whether or not it ran.
type entry struct {
	evidence.Scenario
	Status status
	Anchor string
}

func entryOf(s evidence.Scenario) entry {
	e := entry{Scenario: s, Status: statusOf(s.Judgement.Verdict)}
	// An inconclusive scenario that has findings may have run and lost its record, so it is not shown as "not run".
	if s.Experiment == nil && (e.Status == passed || e.Status == inconclusive && len(s.Judgement.Findings) == 0) {
		e.Status = notRun
	}
	return e
}

// entries lists the contract's scenarios and those that a search found, failures first.
func entries(run evidence.Run) []entry {
	var all []entry
	for _, s := range slices.Concat(run.Scenarios, run.Search.Scenarios()) {
		all = append(all, entryOf(s))
	}
	for _, name := range unchosen(run) {
		e := entry{Scenario: evidence.Scenario{Rules: evidence.Rules{Name: name}}, Status: notChosen}
		if len(run.Scenarios) == 0 {
			e.Status = notRun
		}
		all = append(all, e)
	}
	for i := range all {
		all[i].Anchor = fmt.Sprintf("scenario-%d", i+1)
	}
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Or(cmp.Compare(a.Status, b.Status), a.harm()-b.harm()) })
	return all
}

// harm puts a failure with no fault first, since it may be the cause of the others.
func (e entry) harm() int {
	switch {
	case e.Status != failed:
		return 0
	case e.Rules.IsBaseline():
		return -1
	}
	return e.Rules.Harm(e.Judgement.Findings.Decisive())
}

// Score is the short form of Repeated.
func (e entry) Score() string {
	if e.Streak.Times < 2 {
		return ""
	}
	return fmt.Sprintf("(%d of %d passed)", e.Judgement.Score.Passed, e.Streak.Times)
}

// Repeated says how a scenario fared that had to pass more than once, and why it had to.
func (e entry) Repeated() string {
	if e.Streak.Times < 2 {
		return ""
	}
	text := fmt.Sprintf("passed %d of %d times", e.Judgement.Score.Passed, e.Streak.Times)
	if n := len(e.Streak.After); n > 0 {
		text += fmt.Sprintf(", all of which it must, since it failed in %s", Plural(n, "recent run"))
	}
	return text
}

func unchosen(run evidence.Run) []string {
	if run.OnlySearched() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(run.Contract.Scenarios), func(name string) bool {
		return slices.ContainsFunc(run.Scenarios, func(s evidence.Scenario) bool { return s.Rules.Name == name })
	})
}

// Fault names what the scenario breaks. It is empty where the evidence has only the scenario's name.
func (e entry) Fault() string {
	switch {
	case !e.Rules.IsBaseline():
		return e.Rules.FaultSummary()
	case e.Experiment == nil && e.Rules.Hypothesis == "":
		return ""
	}
	return "no fault"
}

// Recovery is empty where none was measured.
func (e entry) Recovery() string {
	if e.Judgement.Recovery == nil || e.Rules.IsBaseline() {
		return ""
	}
	return span(e.Judgement.Recovery.Std())
}

// ControlResult says what the control showed. It is empty if the scenario has none.
func (e entry) ControlResult() string {
	switch {
	case len(e.Rules.Violates) == 0:
		return ""
	case e.Control == nil:
		return "did not run"
	case e.ControlBroke():
		return "broke, as it must"
	}
	return "was not seen to break"
}

// ControlBroke reports whether the control violated everything that it names.
func (e entry) ControlBroke() bool {
	control := e.Judgement.Control
	return control != nil && !e.Judgement.Findings.Has(verdict.ControlDidNotFail) &&
		!slices.ContainsFunc(e.Rules.Violates, func(name string) bool { return !slices.Contains(control.Violated, name) })
}

// tally counts scenarios: "3 of 5 scenarios passed, 1 failed, 1 not run".
func tally(run evidence.Run) string {
	all := entries(run)
	if run.OnlySearched() {
		return fmt.Sprintf("a search of %s had %s", Plural(len(run.Search.Trials), "trial"), Plural(len(run.Search.Findings), "finding"))
	} else if len(all) == 0 {
		return "no scenario ran"
	}
	counts := map[status]int{}
	for _, e := range all {
		counts[e.Status]++
	}
	parts := []string{fmt.Sprintf("%d of %s passed", counts[passed], Plural(len(all), "scenario"))}
	for _, s := range []status{failed, refused, inconclusive, notRun, notChosen} {
		if counts[s] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[s], s))
		}
	}
	return strings.Join(parts, ", ")
}

func worstFirst(checks []evidence.Check) []evidence.Check {
	return slices.SortedStableFunc(slices.Values(checks), func(a, b evidence.Check) int { return worse(a.Verdict, b.Verdict) })
}

func worse(a, b verdict.Verdict) int { return cmp.Compare(statusOf(a), statusOf(b)) }
