package api

import (
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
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
	// State is Started, Skipped, Settled, a journal state, or a verdict.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

// States of an Event.
const (
	Started = "started"
	Skipped = "skipped"
	Settled = "settled; watching for late effects"
)

// Ends reports whether the event is the last of its stage or experiment.
func (e Event) Ends() bool {
	var v verdict.Verdict
	return e.State == Skipped || v.UnmarshalText([]byte(e.State)) == nil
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
}

// Unsigned is the result of a run that has no evidence, and so cannot have passed.
func Unsigned(findings ...verdict.Finding) Result {
	result := Result{Unsigned: findings}
	v := verdict.Combine(verdict.Inconclusive, result.Unsigned.Verdict())
	result.Outcome = evidence.Outcome{Verdict: v, Codes: result.Unsigned.Codes(), Reasons: []string{"it has no evidence"}}
	result.Headline = v.String() + ": " + result.Unsigned.Decisive().Sentence()
	return result
}

// A Failure is what other workers need to know of a run that failed, so that a later pass of the same tree names it.
type Failure struct {
	evidence.Attempt
	Tree     string `json:"tree"`
	Contract string `json:"contract"`
}
