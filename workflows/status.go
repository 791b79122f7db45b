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

// progress is the state behind a run's status query, and its page in Temporal's UI.
type progress struct {
	stage  evidence.StageName
	events []api.Event
	// shown has the newest event of each stage, and of each experiment that has not passed.
	shown []api.Event
	tally judge.Tally
	// violation is the first thing that the candidate got wrong.
	violation verdict.Finding
	// standing is how far the search has come.
	standing string
}

// An event is a line of progress, with the finding that caused it.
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
	e := event{Event: api.Event{Stage: stage, Experiment: experiment, State: v.String()}, finding: finding}
	if finding.Code != "" {
		e.Detail = finding.Error()
	}
	return e
}

func (q *qualify) answerQueries(ctx workflow.Context) error {
	return workflow.SetQueryHandler(ctx, api.StatusQuery, func(since int) (api.Status, error) {
		return api.Status{
			Run: q.assignment.Run, Machine: q.assignment.Machine, Link: q.assignment.Link, Stage: q.progress.stage,
			Counts: q.progress.tally.Counts, Events: q.progress.events[min(max(since, 0), len(q.progress.events)):],
		}, nil
	})
}

func (q *qualify) post(ctx workflow.Context, e event) {
	e.At = workflow.Now(ctx)
	q.progress.add(e)
	workflow.SetCurrentDetails(ctx, q.progress.details())
}

func (p *progress) add(e event) {
	p.events = append(p.events, e.Event)
	p.shown = slices.DeleteFunc(p.shown, func(old api.Event) bool { return old.Stage == e.Stage && old.Experiment == e.Experiment })
	if e.Experiment == "" || e.State != verdict.Passed.String() {
		p.shown = append(p.shown, e.Event)
	}
	if e.Experiment == "" && e.State == api.Started {
		p.stage = e.Stage
	}
	if p.violation.Code == "" && e.finding.Code.Verdict() == verdict.Failed {
		p.violation = e.finding
		p.violation.Check = strings.TrimSpace(e.Experiment + " " + e.finding.Check)
	}
}

// details is the Markdown that Temporal's UI shows. It is a list, because the UI cuts a table off.
func (p *progress) details() string {
	const mostLines = 60 // Temporal allows 20,000 bytes
	var lines []string
	for _, e := range p.shown[max(0, len(p.shown)-mostLines):] {
		name := strings.TrimSpace(string(e.Stage) + " " + e.Experiment)
		lines = append(lines, fmt.Sprintf("- **%s:** %s %s\n", name, plain(e.Words()), plain(e.Detail)))
	}
	return fmt.Sprintf("**Stage: %s.** Of %d scenarios, %d passed, %d failed and %d were inconclusive.\n\n%s",
		p.stage, p.tally.Total, p.tally.Passed, p.tally.Failed, p.tally.Inconclusive, strings.Join(lines, ""))
}

// code keeps a user's text as text in Markdown, on one short line.
func code(text string) string {
	if text == "" {
		return ""
	}
	text = strings.NewReplacer("`", "'", "|", "¦", "\n", " ", "\r", " ").Replace(text)
	return "`" + redact.Shorten(text, 200) + "`"
}

// plain is for a summary, which Temporal's UI shows as text in some places and as Markdown in others. It breaks up what
// would be markup, so that a user's text reads the same in both.
func plain(text string) string {
	return redact.Shorten(markup.Replace(strings.Join(strings.Fields(text), " ")), 200)
}

var markup = strings.NewReplacer("`", "'", "|", "¦", "*", "∗", "~", "∼", "](", "] (", "://", ":\u200b//", "www.", "www\u200b.", "<", "＜", "&#", "& #")

// publish lets the run be listed and searched for. The memo works on any Temporal; search attributes need registering first.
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

// publishFailure puts a failure where every worker of a fleet can list it. A rehearsal or a search alone is no attempt at a tree.
func (q *qualify) publishFailure(ctx workflow.Context, result api.Result) {
	if result.Verdict != verdict.Failed || q.request.Rehearse || q.request.Explore != nil {
		return
	}
	attempt := evidence.Attempt{Run: q.assignment.Run, Commit: q.request.Commit, Ended: workflow.Now(ctx).UTC(), Verdict: result.Verdict, Codes: result.Codes}
	attempt.Tree, attempt.Build, attempt.Scores = q.candidate.Tree, q.build, q.scores
	attempt.Draft, attempt.Partial = q.request.Draft, len(q.request.Scenarios) > 0
	failure := api.Failure{Attempt: attempt, Contract: q.request.Contract}
	// This fails only for a value that cannot be encoded.
	_ = workflow.UpsertMemo(ctx, map[string]any{api.FailureKey: failure})
}

// conclude fails a workflow that did not pass, so that Temporal's list shows it in red. The result
// travels in the failure, where execution.Result finds it.
func conclude[T any](result T, v verdict.Verdict, headline string) (T, error) {
	if v == verdict.Passed {
		return result, nil
	}
	return result, temporal.NewNonRetryableApplicationError(headline, v.String(), nil, result)
}
