package mcptools

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/search"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report"
)

// A qualification is part of every answer. Qualifies is true only if `shakedown verify` would agree.
type qualification struct {
	Qualifies bool     `json:"qualifies"`
	Reasons   []string `json:"reasons,omitempty"`
}

func unqualified(reasons ...string) qualification { return qualification{Reasons: reasons} }

func (s RunState) qualification() qualification {
	switch {
	case s.Result == nil:
		return unqualified("the run has not ended")
	case s.Evidence == nil:
		return unqualified("the run left no evidence")
	}
	objections := judge.Objections(*s.Evidence, judge.Demands{})
	return qualification{Qualifies: len(objections) == 0, Reasons: objections}
}

type scenarioList struct {
	qualification
	Project   string     `json:"project"`
	Commit    string     `json:"commit"`
	Scenarios []scenario `json:"scenarios"`
}

type scenario struct {
	Name       string                       `json:"name"`
	Hypothesis string                       `json:"hypothesis"`
	Fault      string                       `json:"fault,omitempty"`
	Expect     map[string]field.Expectation `json:"expect"`
	Always     map[string]string            `json:"always,omitempty"`
}

func (t tools) listScenarios(ctx context.Context, _ *mcp.CallToolRequest, in revision) (*mcp.CallToolResult, scenarioList, error) {
	asked, err := t.request(in, nil)
	if err != nil {
		return nil, scenarioList{}, err
	}
	request, loaded, err := t.repository.Read(ctx, asked)
	if err != nil {
		return nil, scenarioList{}, err
	}
	list := scenarioList{qualification: unqualified("this is a list, and only a whole run can qualify"), Project: request.Project, Commit: request.Commit}
	for _, s := range loaded.Scenarios {
		rules := judge.RulesFor(loaded.Project, s)
		entry := scenario{Name: rules.Name, Hypothesis: rules.Hypothesis, Expect: rules.Expect, Always: rules.Always}
		entry.Fault = rules.FaultSummary()
		list.Scenarios = append(list.Scenarios, entry)
	}
	return nil, list, nil
}

type startInput struct {
	revision
	Scenarios []string `json:"scenarios,omitempty" jsonschema:"run only these, which never qualifies; the default is the whole contract"`
}

type started struct {
	qualification
	Run    string `json:"run"`
	Commit string `json:"commit"`
}

func (t tools) startRun(ctx context.Context, _ *mcp.CallToolRequest, in startInput) (*mcp.CallToolResult, started, error) {
	asked, err := t.request(in.revision, in.Scenarios)
	if err != nil {
		return nil, started{}, err
	}
	run, request, err := t.repository.Start(ctx, asked)
	out := started{qualification: RunState{}.qualification(), Run: run, Commit: request.Commit}
	if request.Draft {
		out.Reasons = append(out.Reasons, "it is a draft")
	}
	if len(request.Scenarios) > 0 {
		out.Reasons = append(out.Reasons, "it is partial")
	}
	return nil, out, err
}

type searchInput struct {
	revision
	Operations []string `json:"operations,omitempty" jsonschema:"search only these; the default is all that the contract allows"`
	Minutes    int      `json:"minutes,omitempty" jsonschema:"for how long new faults are tried, from 1 to 60; the default is 10"`
}

const longestSearch = 60

func (t tools) startSearch(ctx context.Context, _ *mcp.CallToolRequest, in searchInput) (*mcp.CallToolResult, started, error) {
	asked, err := t.request(in.revision, nil)
	if err != nil {
		return nil, started{}, err
	} else if in.Minutes < 0 || in.Minutes > longestSearch {
		return nil, started{}, fmt.Errorf("minutes must be from 1 to %d", longestSearch)
	}
	asked.Explore = &api.Exploration{Options: search.Options{Operations: in.Operations}, Budget: cmp.Or(time.Duration(in.Minutes)*time.Minute, api.DefaultBudget)}
	run, request, err := t.repository.Start(ctx, asked)
	return nil, started{qualification: unqualified("it is a search"), Run: run, Commit: request.Commit}, err
}

// Waits are in seconds. Many clients time a call out after a minute, so the default is shorter.
const (
	defaultWait = 30
	longestWait = 600
)

type followInput struct {
	Run   string `json:"run" jsonschema:"the ID that start_run gave"`
	Since int    `json:"since,omitempty" jsonschema:"how many events to leave out: the last answer's next"`
	Wait  int    `json:"wait_seconds,omitempty" jsonschema:"how long to wait for the end, from 1 to 600; the default is 30"`
}

type followed struct {
	qualification
	Run      string             `json:"run"`
	Ended    bool               `json:"ended"`
	Verdict  *verdict.Verdict   `json:"verdict,omitempty"`
	Headline string             `json:"headline,omitempty"`
	Stage    evidence.StageName `json:"stage,omitempty"`
	Counts   api.Counts         `json:"counts"`
	Events   []api.Event        `json:"events,omitempty"`
	Next     int                `json:"next"`
}

func (t tools) followRun(ctx context.Context, _ *mcp.CallToolRequest, in followInput) (*mcp.CallToolResult, followed, error) {
	if in.Wait < 0 || in.Wait > longestWait || in.Since < 0 {
		return nil, followed{}, fmt.Errorf("wait_seconds must be from 1 to %d, and since must not be negative", longestWait)
	}
	s, err := t.repository.Follow(ctx, in.Run, time.Duration(cmp.Or(in.Wait, defaultWait))*time.Second)
	events := s.Status.Events
	out := followed{
		qualification: s.qualification(), Run: in.Run, Ended: s.Result != nil, Stage: s.Status.Stage, Counts: s.Status.Counts,
		Events: events[min(in.Since, len(events)):], Next: max(in.Since, len(events)),
	}
	if out.Ended {
		out.Verdict, out.Headline = &s.Result.Verdict, s.Result.Headline
	}
	return nil, out, err
}

type evidenceInput struct {
	Run string `json:"run" jsonschema:"the ID of a run that has ended"`
}

type findings struct {
	qualification
	Run       string                `json:"run"`
	Commit    string                `json:"commit"`
	Verdict   verdict.Verdict       `json:"verdict"`
	Codes     []verdict.Code        `json:"codes"`
	Stages    []evidence.Stage      `json:"stages"`
	Scenarios []api.ScenarioSummary `json:"scenarios"`
	Search    *api.SearchSummary    `json:"search,omitempty"`
	Earlier   []evidence.Attempt    `json:"earlier_attempts,omitempty"`
	Brief     string                `json:"brief,omitempty"`
}

func (t tools) getEvidence(ctx context.Context, _ *mcp.CallToolRequest, in evidenceInput) (*mcp.CallToolResult, findings, error) {
	s, err := t.repository.Follow(ctx, in.Run, time.Second)
	switch {
	case err != nil:
		return nil, findings{}, err
	case s.Result == nil:
		return nil, findings{}, fmt.Errorf("run %s has not ended; wait for it with follow_run", in.Run)
	case s.Evidence == nil:
		return nil, findings{}, fmt.Errorf("run %s left no evidence (%s); ask a person", in.Run, s.Result.Headline)
	}
	summary := api.Summarize(*s.Evidence)
	out := findings{
		qualification: s.qualification(), Run: in.Run, Commit: summary.Commit, Verdict: summary.Verdict, Codes: summary.Codes,
		Stages: summary.Stages, Scenarios: summary.Scenarios, Search: summary.SearchSummary, Earlier: s.Evidence.Attempts,
	}
	if out.Verdict != verdict.Passed {
		out.Brief = report.Brief(*s.Evidence, s.Extras)
	}
	return nil, out, nil
}
