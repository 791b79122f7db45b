package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Qualify takes one commit through its contract, and signs the verdict.
func Qualify(ctx workflow.Context, request api.Request) (api.Result, error) {
	q := &qualify{request: request, scores: map[string]evidence.Score{}}
	if err := q.answerQueries(ctx); err != nil {
		return api.Result{}, err
	}
	result := q.run(ctx)
	return conclude(result, result.Verdict, result.Headline)
}

type qualify struct {
	request    api.Request
	assignment api.Assignment
	candidate  api.Candidate
	stages     []evidence.Stage
	// build and scores are what a failure tells the fleet.
	build    string
	scores   map[string]evidence.Score
	progress progress
	notifier notifier
	// dropPending cancels the activity that sets the pending commit status.
	dropPending workflow.CancelFunc
	// lost is true once the machine has been given up, after which nothing waits for it again.
	lost bool
}

func (q *qualify) run(ctx workflow.Context) api.Result {
	if err := q.claim(ctx); err != nil {
		return q.unsigned(activities.FindingOf(err))
	}
	q.publish(ctx, "running")
	q.stage(ctx, evidence.Checkout, q.checkout)
	q.announceStart(ctx)

	if !q.request.Rehearse {
		// The cluster and the images are made while CI runs. Nothing is deployed before it passes.
		background := q.startBackground(ctx)
		q.stage(ctx, evidence.CI, q.ci)
		q.stage(ctx, evidence.Build, background.build)
		q.stage(ctx, evidence.Deploy, background.deploy)
		if q.request.Explore == nil {
			q.stage(ctx, evidence.E2E, background.e2e)
			q.stage(ctx, evidence.Chaos, background.chaos)
		}
		if q.candidate.Searches {
			q.stage(ctx, evidence.Explore, background.explore)
		}
		background.finish(ctx)
	} else {
		q.stage(ctx, evidence.Chaos, q.chaos)
	}

	ctx = disconnected(ctx)
	result := q.report(ctx)
	q.announceEnd(ctx, result)
	q.teardown(ctx, &result)
	return result
}

// claim waits until a machine admits the run.
func (q *qualify) claim(ctx workflow.Context) error {
	queue, lostAfter := api.TaskQueue, time.Duration(0)
	if q.request.Machine != "" {
		queue, lostAfter = api.MachineQueue(q.request.Machine), q.request.LostAfter
	}
	return workflow.ExecuteActivity(forClaim(ctx, queue, lostAfter), admission.Claim, q.request).Get(ctx, &q.assignment)
}

// stage runs unless an earlier one did not pass.
func (q *qualify) stage(ctx workflow.Context, name evidence.StageName, work func(workflow.Context) (api.StageResult, error)) {
	stage := evidence.Stage{Name: name, Skipped: !q.passing()}
	if stage.Skipped {
		q.stages = append(q.stages, stage)
		q.post(ctx, skipped(name))
		return
	}
	q.post(ctx, began(name, ""))
	stage.Started = workflow.Now(ctx)
	result, err := work(ctx)
	q.build = cmp.Or(result.Build, q.build)
	stage.Ended, stage.Findings, stage.FailedTests = workflow.Now(ctx), result.Findings, result.FailedTests
	if err != nil {
		stage.Findings = append(stage.Findings, q.explain(err))
	}
	stage.Verdict = q.progress.tally.Stage(stage)
	q.stages = append(q.stages, stage)
	q.post(ctx, ended(name, "", stage.Verdict, stage.Findings.Decisive()))
}

func (q *qualify) passing() bool {
	return len(q.stages) == 0 || q.stages[len(q.stages)-1].Verdict == verdict.Passed
}

func (q *qualify) explain(err error) verdict.Finding {
	q.noticeLoss(err)
	return activities.FindingOf(err)
}

func (q *qualify) noticeLoss(err error) {
	q.lost = q.lost || activities.FindingOf(err).Code == verdict.MachineLost
}

func (q *qualify) execute(ctx workflow.Context, summary string, activity any, limit time.Duration) workflow.Future {
	return workflow.ExecuteActivity(allowing(onMachine(ctx, q.assignment, summary), limit), activity, q.assignment.Run)
}

func stageResult(ctx workflow.Context, work workflow.Future) (result api.StageResult, err error) {
	err = work.Get(ctx, &result)
	return result, err
}

func (q *qualify) checkout(ctx workflow.Context) (api.StageResult, error) {
	fetching := forFetch(ctx, q.assignment, "Check out the commit, and check its contract")
	err := workflow.ExecuteActivity(fetching, act.Checkout, q.assignment.Run).Get(ctx, &q.candidate)
	q.progress.tally.Total = len(q.candidate.Scenarios)
	return q.candidate.StageResult, err
}

func (q *qualify) ci(ctx workflow.Context) (api.StageResult, error) {
	return stageResult(ctx, q.execute(ctx, "Run the commit's CI", act.RunCI, q.candidate.Limits.CI))
}

func (q *qualify) report(ctx workflow.Context) (result api.Result) {
	q.post(ctx, began(evidence.Report, ""))
	finding := verdict.Found(verdict.MachineLost, "the run's machine stopped taking work")
	if !q.lost {
		signing := onMachine(ctx, q.assignment, "Judge the run, and sign its evidence")
		finding = q.explain(workflow.ExecuteActivity(signing, act.Report, q.assignment.Run, q.stages).Get(ctx, &result))
	}
	if finding.Code != "" {
		result = q.unsigned(finding)
	}
	q.publish(ctx, result.Verdict.String())
	q.publishFailure(ctx, result)
	q.post(ctx, ended(evidence.Report, "", result.Unsigned.Verdict(), finding))
	return result
}

// unsigned is the result of a run with no evidence. A violation that was seen still counts.
func (q *qualify) unsigned(why verdict.Finding) api.Result {
	result := api.Unsigned(why)
	if q.progress.violation.Code != "" {
		result = api.Unsigned(why, q.progress.violation)
	}
	result.Run, result.Machine = q.assignment.Run, q.assignment.Machine
	return result
}
