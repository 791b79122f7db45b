package api

import (
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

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
	// Unsigned are the findings that the evidence does not hold.
	Unsigned verdict.Findings `json:"unsigned,omitempty"`
	Kept     bool             `json:"kept,omitempty"`
	// Out is the directory with the evidence and the reports.
	Out string `json:"out,omitempty"`
}

// A ScenarioSummary is one scenario's judgement.
type ScenarioSummary struct {
	Name     string           `json:"name"`
	Verdict  verdict.Verdict  `json:"verdict"`
	Codes    []verdict.Code   `json:"codes"`
	Findings verdict.Findings `json:"findings,omitempty"`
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
	}
	for _, scenario := range run.Scenarios {
		j := scenario.Judgement
		s.Scenarios = append(s.Scenarios, ScenarioSummary{
			Name: scenario.Rules.Name, Verdict: j.Verdict, Codes: j.Findings.Codes(), Findings: j.Findings,
			Skipped: scenario.Experiment == nil, Observed: j.Observed.With("", nil), Recovery: j.Recovery, Control: j.Control,
		})
	}
	return s
}
