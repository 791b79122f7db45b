package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

const journalSignal = "journal"

// ExperimentInput is one scenario of a run, or its control.
type ExperimentInput struct {
	Assignment api.Assignment `json:"assignment"`
	Scenario   api.Outline    `json:"scenario"`
	Control    bool           `json:"control,omitempty"`
	// Limit is the longest that the contract lets any one step take.
	Limit time.Duration `json:"limit,omitempty"`
}

func (in ExperimentInput) id() api.ExperimentID {
	return api.ExperimentID{Run: in.Assignment.Run, Scenario: in.Scenario.Name, Control: in.Control}
}

// Experiment runs one scenario in a namespace of its own. An error or a cancellation skips the remaining
// steps, but never the restoration, the judgement or the teardown.
func Experiment(ctx workflow.Context, in ExperimentInput) (api.ExperimentResult, error) {
	e := &experiment{ExperimentInput: in, progress: api.Progress{Next: api.Continue}}
	e.setUp(ctx)
	e.takeSteps(ctx)
	e.restore(ctx)
	e.converge(ctx)
	result := e.judge(disconnected(ctx))
	// After a failed rollback, the namespace is kept for inspection.
	if !slices.Contains(result.Codes, verdict.RollbackFailed) {
		e.teardown(disconnected(ctx))
	}
	return conclude(result, result.Verdict, result.Finding.Error())
}

type experiment struct {
	ExperimentInput
	// progress is the last activity's answer, and the workflow's only view of the fault's journal.
	progress api.Progress
	// findings are those that the machine cannot know itself, such as a cancellation.
	findings verdict.Findings
	// mustRestore is set before injecting, because an injection may succeed without replying.
	mustRestore bool
}

func (e *experiment) setUp(ctx workflow.Context) {
	e.step(ctx, act.DeployExperiment, 0, "Deploy to a new namespace")
	e.step(ctx, act.Preflight, 0, "Pin the cluster, pods, images and rig")
	if e.Control {
		e.step(ctx, act.RunUnharmed, 0, "Run the operation once with no fault")
	}
}

func (e *experiment) takeSteps(ctx workflow.Context) {
	// Some faults can be proved only once an operation sends traffic through them.
	provable := !e.Scenario.NeedsTraffic
	for i, step := range e.Scenario.Steps {
		e.take(ctx, i+1, step)
		provable = provable || step.Kind == scenarios.StepStart
		if provable && e.progress.Journal == journal.Injecting {
			e.step(ctx, act.ConfirmFault, i+1, "Prove that the fault took effect")
		}
	}
}

func (e *experiment) take(ctx workflow.Context, number int, step api.Step) {
	summary := fmt.Sprintf("Step %d: %s %s", number, step.Kind, code(step.Summary))
	switch step.Kind {
	case scenarios.StepStart:
		e.step(ctx, act.StartOperation, number, summary)
	case scenarios.StepWait, scenarios.StepKeep:
		e.step(ctx, act.Observe, number, summary)
	case scenarios.StepDo:
		e.step(ctx, act.Act, number, summary)
	case scenarios.StepInject:
		// An inject can time out after the fault has landed, so restoration is armed first.
		e.mustRestore = e.progress.Next == api.Continue
		e.step(ctx, act.PrepareFault, number, "Journal the target of "+code(e.Scenario.Fault))
		e.step(ctx, act.InjectFault, number, "Check every identity again, and inject")
	case scenarios.StepRestore:
		if e.progress.Hold {
			e.step(ctx, act.HoldFault, number, "Leave the fault in force until its time is up")
		}
		e.restore(ctx)
	}
}

func (e *experiment) restore(ctx workflow.Context) {
	if !e.mustRestore {
		return
	}
	e.mustRestore = false
	if e.lost() || !e.execute(disconnected(ctx), forUndo, act.RestoreFault, 0, "Undo the fault, and prove that it is gone") {
		e.findings = append(e.findings, verdict.Found(verdict.RollbackFailed, "the fault may still be in place"))
	}
}

func (e *experiment) converge(ctx workflow.Context) {
	if e.progress.Next != api.Stop {
		e.execute(ctx, onMachine, act.Converge, 0, "Watch until the system is at rest")
	}
	if e.progress.Next != api.Stop && e.progress.Quiet {
		e.tellParent(ctx, api.Settled)
		e.execute(ctx, onMachine, act.WatchQuiet, 0, "Watch for late effects")
	}
}

func (e *experiment) judge(ctx workflow.Context) (result api.ExperimentResult) {
	if !e.lost() {
		err := workflow.ExecuteActivity(onMachine(ctx, e.Assignment, "Judge the record"), act.Judge, e.id(), e.findings).Get(ctx, &result)
		if err == nil {
			return result
		}
		e.findings = append(e.findings, activities.FindingOf(err))
	}
	return judge.ResultOf(e.findings)
}

// teardown only asks. The run's own teardown confirms that the namespace went, and says so if it did not.
func (e *experiment) teardown(ctx workflow.Context) {
	if !e.lost() {
		_ = workflow.ExecuteActivity(forUndo(ctx, e.Assignment, "Delete the namespace"), act.TeardownExperiment, e.id()).Get(ctx, nil)
	}
}

// step does nothing once an earlier step has ended the scenario.
func (e *experiment) step(ctx workflow.Context, activity any, number int, summary string) {
	if e.progress.Next == api.Continue {
		e.execute(ctx, onMachine, activity, number, summary)
	}
}

// execute reports whether the activity gave an answer.
func (e *experiment) execute(ctx workflow.Context, with options, activity any, number int, summary string) bool {
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("**Now:** %s\n\n**Journal:** %s", summary, code(string(e.progress.Journal))))
	var progress api.Progress
	in := api.StepID{ExperimentID: e.id(), Step: number}
	if err := workflow.ExecuteActivity(allowing(with(ctx, e.Assignment, summary), e.Limit), activity, in).Get(ctx, &progress); err != nil {
		e.findings = append(e.findings, activities.FindingOf(err))
		e.progress.Next = api.Stop
		return false
	}
	if e.progress.Next == api.Stop {
		progress.Next = api.Stop
	}
	// Injecting is not reported: it lasts a moment, and each signal lengthens the parent's history.
	if progress.Journal != e.progress.Journal && progress.Journal != journal.Injecting {
		e.tellParent(ctx, string(progress.Journal))
	}
	e.progress = progress
	return true
}

func (e *experiment) tellParent(ctx workflow.Context, state string) {
	if parent := workflow.GetInfo(ctx).ParentWorkflowExecution; parent != nil {
		event := api.Event{Stage: evidence.Chaos, Experiment: e.id().Name(), State: state}
		workflow.SignalExternalWorkflow(disconnected(ctx), parent.ID, parent.RunID, journalSignal, event)
	}
}

func (e *experiment) lost() bool { return e.findings.Has(verdict.MachineLost) }
