package api

import (
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/story"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Status is how far a run has come.
type Status struct {
	// Run and Machine are empty until a worker has taken it.
	Run     string `json:"run,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Link leads to the run in Temporal's UI.
	Link   string             `json:"link,omitempty"`
	Stage  evidence.StageName `json:"stage,omitempty"`
	Counts Counts             `json:"counts"`
	// Events leaves out those that the caller already has.
	Events []Event `json:"events,omitempty"`
}

// Counts say how many of the run's scenarios have each verdict.
type Counts = judge.Counts

// An Event is one line of progress.
type Event struct {
	At    time.Time          `json:"at"`
	Stage evidence.StageName `json:"stage"`
	// Experiment is empty for an event of the stage itself.
	Experiment string `json:"experiment,omitempty"`
	// State is Started, Skipped, Settled, HandedOver, a journal state, or a verdict.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

// States of an Event.
const (
	Started = "started"
	Skipped = "skipped"
	Settled = "settled; watching for late effects"
	// HandedOver ends a stage that another workflow finishes.
	HandedOver = "goes on in the background"
)

// Words is the state for people.
func (e Event) Words() string { return journal.State(e.State).Words() }

// Ends reports whether the event is the last of its stage or experiment.
func (e Event) Ends() bool {
	var v verdict.Verdict
	return e.State == Skipped || e.State == HandedOver || v.UnmarshalText([]byte(e.State)) == nil
}

// A Result is how a run ended. The evidence has the rest.
type Result struct {
	Run     string `json:"run"`
	Machine string `json:"machine,omitempty"`
	evidence.Outcome
	// Headline is the verdict and its first reason, in one line.
	Headline string `json:"headline,omitempty"`
	// Signed is false where there is no evidence, because the run's machine could not write it.
	Signed bool `json:"signed"`
	// Unsigned are the findings that evidence does not hold, such as those of the teardown.
	Unsigned verdict.Findings `json:"unsigned,omitempty"`
	// Kept means that the environment was left for inspection.
	Kept bool `json:"kept,omitempty"`
	// TearingDown means that the workflow with TeardownID removes the run's namespaces, and has not been seen to end.
	TearingDown bool `json:"tearing_down,omitempty"`
}

// Unsigned is the result of a run that has no evidence, and so cannot have passed.
func Unsigned(findings ...verdict.Finding) Result {
	result := Result{Unsigned: findings}
	v := verdict.Combine(verdict.Inconclusive, result.Unsigned.Verdict())
	result.Outcome = evidence.Outcome{Verdict: v, Codes: result.Unsigned.Codes(), Reasons: []string{"it has no evidence"}}
	result.Headline = v.String() + ": " + result.Unsigned.Decisive().Sentence()
	return result
}

// A Failure is what other workers need to know of a run that failed, so that it counts against their runs too.
type Failure struct {
	evidence.Attempt
	Contract string `json:"contract"`
}

// A Summary is what --json prints. Keys may be added, and none changes.
type Summary struct {
	Version int             `json:"version"`
	Run     string          `json:"run"`
	Project string          `json:"project"`
	Commit  string          `json:"commit"`
	Source  evidence.Source `json:"source,omitempty"`
	Draft   bool            `json:"draft"`
	evidence.Outcome
	Stages    []evidence.Stage  `json:"stages"`
	Scenarios []ScenarioSummary `json:"scenarios"`
	// The keys of a search are there only if the run had one.
	*SearchSummary
	// Unsigned are the findings that the evidence does not hold.
	Unsigned verdict.Findings `json:"unsigned,omitempty"`
	Kept     bool             `json:"kept,omitempty"`
	// TearingDown means that its namespaces are still being removed from the warm cluster.
	TearingDown bool `json:"tearing_down,omitempty"`
	// Out is the directory with the evidence and the reports.
	Out string `json:"out,omitempty"`
}

// A ScenarioSummary is one scenario's judgement.
type ScenarioSummary struct {
	Name     string           `json:"name"`
	Verdict  verdict.Verdict  `json:"verdict"`
	Codes    []verdict.Code   `json:"codes"`
	Findings verdict.Findings `json:"findings,omitempty"`
	// Story tells in a few lines what happened in a scenario that did not pass.
	Story []string `json:"story,omitempty"`
	// Repeats is how many times it had to pass, where that is more than once.
	Repeats int            `json:"repeats,omitempty"`
	Score   evidence.Score `json:"score,omitzero"`
	// Skipped marks a scenario that never began.
	Skipped  bool                       `json:"skipped,omitempty"`
	Observed field.Set                  `json:"observed"`
	Recovery *evidence.Millis           `json:"recovery_ms,omitempty"`
	Control  *evidence.ControlJudgement `json:"control,omitempty"`
}

// Summarize shortens a run's evidence by leaving out the records.
func Summarize(run evidence.Run) Summary {
	s := Summary{
		Version: 1, Run: run.ID, Project: run.Project, Commit: run.Commit, Source: run.Source, Draft: run.Draft,
		Outcome: run.Outcome, Stages: append([]evidence.Stage{}, run.Stages...), Scenarios: []ScenarioSummary{},
		SearchSummary: summarizeSearch(run),
	}
	for _, scenario := range run.Scenarios {
		j := scenario.Judgement
		s.Scenarios = append(s.Scenarios, ScenarioSummary{
			Name: scenario.Rules.Name, Verdict: j.Verdict, Codes: j.Findings.Codes(), Findings: j.Findings,
			Skipped: scenario.Experiment == nil, Observed: j.Observed.With("", nil), Recovery: j.Recovery, Control: j.Control,
			Story: story.InShort(run, scenario), Repeats: scenario.Streak.Times, Score: j.Score,
		})
	}
	return s
}
