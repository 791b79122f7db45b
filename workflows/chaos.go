package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows/execution"
)

// chaos runs every scenario and every control as a child workflow, a limited number at a time.
func (q *qualify) chaos(ctx workflow.Context) (stage api.StageResult, _ error) {
	// While it only watches for late effects, an experiment keeps its namespace but frees its parallel slot.
	running, busy := 0, map[string]bool{}
	q.relayProgress(ctx, func(settled string) { delete(busy, settled) })
	hasRoom := func() bool {
		return len(busy) < q.candidate.Parallel && running < max(q.candidate.Parallel, q.candidate.MaxNamespaces)
	}
	for _, in := range q.experiments() {
		if workflow.Await(ctx, hasRoom) != nil || ctx.Err() != nil || q.lost {
			break
		}
		running++
		busy[in.id().Name()] = true
		workflow.Go(ctx, func(ctx workflow.Context) {
			finding := q.experiment(ctx, in)
			running--
			delete(busy, in.id().Name())
			if finding.Code != "" && len(stage.Findings) == 0 {
				stage.Findings = verdict.Findings{finding}
			}
		})
	}
	// A cancelled experiment still has its fault to restore.
	_ = workflow.Await(disconnected(ctx), func() bool { return running == 0 })
	if q.progress.tally.Passed == q.progress.tally.Total {
		return stage, nil
	}
	return stage, ctx.Err()
}

// experiments puts the baselines first, because the other results mean little if a baseline fails.
func (q *qualify) experiments() []ExperimentInput {
	limit := q.candidate.Limits.Step + *cmp.Or(q.request.QuietPeriod, new(time.Duration))
	var baselines, others []ExperimentInput
	for _, outline := range q.candidate.Scenarios {
		in := ExperimentInput{Assignment: q.assignment, Scenario: outline, Limit: limit}
		own := []ExperimentInput{in}
		for range outline.Repeats {
			in.Repeat++
			own = append(own, in)
		}
		if outline.HasControl {
			in.Control, in.Repeat = true, 0
			own = append(own, in)
		}
		if outline.Fault == "" {
			baselines = append(baselines, own...)
		} else {
			others = append(others, own...)
		}
	}
	return slices.Concat(baselines, others)
}

// experiment returns a finding only for a child that ended with no result of its own.
func (q *qualify) experiment(ctx workflow.Context, in ExperimentInput) (lost verdict.Finding) {
	name := in.id().Name()
	q.post(ctx, began(evidence.Chaos, name))
	result, err := in.run(ctx)
	if err != nil {
		lost = activities.FindingOf(err)
		lost.Check, result = name, judge.ResultOf(verdict.Findings{lost})
	}
	q.lost = q.lost || slices.Contains(result.Codes, verdict.MachineLost)
	q.progress.tally.Add(in.Scenario.Name, in.Scenario.Experiments(), result.Verdict)
	if !in.Control {
		q.scores[in.Scenario.Name] = q.scores[in.Scenario.Name].With(result.Verdict)
	}
	end := ended(evidence.Chaos, name, result.Verdict, result.Finding)
	if in.Control && result.Verdict == verdict.Passed {
		end.Detail = "broke " + strings.Join(result.Violated, ", ")
	}
	q.post(ctx, end)
	if slices.Contains(result.Codes, verdict.RollbackFailed) {
		q.announceFailedRollback(disconnected(ctx), name)
	}
	return lost
}

// run takes the experiment to its end, as a child workflow.
func (in ExperimentInput) run(ctx workflow.Context) (api.ExperimentResult, error) {
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          in.Assignment.Run + "/" + in.id().Name(),
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
		StaticSummary:       in.summary(),
		StaticDetails:       code(in.Scenario.Hypothesis),
	}), Experiment, in)
	return execution.Result[api.ExperimentResult](func(result any) error { return child.Get(ctx, result) })
}

// relayProgress posts the events that the children signal, and calls settled when one begins its quiet period.
func (q *qualify) relayProgress(ctx workflow.Context, settled func(experiment string)) {
	workflow.Go(disconnected(ctx), func(ctx workflow.Context) {
		for {
			var signalled api.Event
			workflow.GetSignalChannel(ctx, journalSignal).Receive(ctx, &signalled)
			q.post(ctx, event{Event: signalled})
			if signalled.State == api.Settled {
				settled(signalled.Experiment)
			}
		}
	})
}

func (in ExperimentInput) summary() string {
	switch {
	case in.Control:
		return fmt.Sprintf("Control of %s: a weak build must break", in.Scenario.Name)
	case in.Scenario.Fault == "":
		return in.Scenario.Name + ": no fault"
	}
	return in.Scenario.Name + ": " + plain(in.Scenario.Fault)
}
