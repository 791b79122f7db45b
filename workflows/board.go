package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A board is what people can see of a run while it goes on.
type board struct {
	stage  evidence.StageName
	events []api.Event
	tally  judge.Tally
	// violation is the first thing that the candidate got wrong.
	violation verdict.Finding
}

// A event is an event, and the finding behind it.
type event struct {
	api.Event
	finding verdict.Finding
}

func began(stage evidence.StageName, experiment string) event {
	return event{Event: api.Event{Stage: stage, Experiment: experiment, State: api.Started}}
}

func skipped(stage evidence.StageName) event {
	return event{Event: api.Event{Stage: stage, State: api.Skipped}}
}

func ended(stage evidence.StageName, experiment string, v verdict.Verdict, finding verdict.Finding) event {
	h := event{Event: api.Event{Stage: stage, Experiment: experiment, State: v.String()}, finding: finding}
	if finding.Code != "" {
		h.Detail = finding.Error()
	}
	return h
}

func (q *qualify) answerQueries(ctx workflow.Context) error {
	return workflow.SetQueryHandler(ctx, api.StatusQuery, func(since int) (api.Status, error) {
		return api.Status{
			Run: q.assignment.Run, Machine: q.assignment.Machine, Link: q.assignment.Link, Stage: q.board.stage,
			Counts: q.board.tally.Counts, Events: q.board.events[min(max(since, 0), len(q.board.events)):],
		}, nil
	})
}

func (q *qualify) post(ctx workflow.Context, h event) {
	b := &q.board
	h.At = workflow.Now(ctx)
	b.events = append(b.events, h.Event)
	if h.Experiment == "" && h.State == api.Started {
		b.stage = h.Stage
	}
	if b.violation.Code == "" && h.finding.Code.Verdict() == verdict.Failed {
		b.violation = h.finding
		b.violation.Check = strings.TrimSpace(h.Experiment + " " + h.finding.Check)
	}
	workflow.SetCurrentDetails(ctx, b.details())
}

// details is the Markdown that Temporal's UI shows: each stage's and experiment's newest state.
func (b *board) details() string {
	const mostRows = 60 // Temporal allows 20,000 bytes
	var rows []string
	seen := map[string]bool{}
	for _, event := range slices.Backward(b.events) {
		name := strings.TrimSpace(string(event.Stage) + " " + event.Experiment)
		// A long list keeps its room for what is running or went wrong.
		dull := event.Experiment != "" && event.State == verdict.Passed.String() && b.tally.Total > mostRows/2
		if !seen[name] && !dull && len(rows) < mostRows {
			rows = append(rows, fmt.Sprintf("| %s | %s | %s |\n", name, code(event.State), code(event.Detail)))
		}
		seen[name] = true
	}
	slices.Reverse(rows)
	return fmt.Sprintf("**Stage: %s.** Of %d scenarios, %d passed, %d failed and %d were inconclusive.\n\n| part | state | detail |\n|---|---|---|\n%s",
		b.stage, b.tally.Total, b.tally.Passed, b.tally.Failed, b.tally.Inconclusive, strings.Join(rows, ""))
}

// code keeps a user's text as text in Markdown, on one short line.
func code(text string) string {
	if text == "" {
		return ""
	}
	text = strings.NewReplacer("`", "'", "|", "¦", "\n", " ", "\r", " ").Replace(text)
	return "`" + redact.Shorten(text, 200) + "`"
}

// publish makes the run findable. The memo works on any Temporal; search attributes need registering first.
func (q *qualify) publish(ctx workflow.Context, state string) {
	keys := []string{api.ProjectKey, api.CommitKey, api.RunKey, api.VerdictKey}
	values := []string{q.request.Project, q.request.Commit, q.assignment.Run, state}
	memo := map[string]any{}
	var attributes []temporal.SearchAttributeUpdate
	for i, key := range keys {
		memo[key] = values[i]
		attributes = append(attributes, temporal.NewSearchAttributeKeyKeyword(key).ValueSet(values[i]))
	}
	// Both fail only for a value that cannot be encoded, and these are strings.
	_ = workflow.UpsertMemo(ctx, memo)
	if q.assignment.Searchable {
		_ = workflow.UpsertTypedSearchAttributes(ctx, attributes...)
	}
}
