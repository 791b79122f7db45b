package workflows

import (
	"fmt"
	"slices"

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
}

func (in ExperimentInput) id() api.ExperimentID {
	return api.ExperimentID{Run: in.Assignment.Run, Scenario: in.Scenario.Name, Control: in.Control}
}

// Experiment runs one scenario in a namespace of its own.
func Experiment(ctx workflow.Context, in ExperimentInput) (api.ExperimentResult, error) {
	e := &trial{ExperimentInput: in, next: api.Continue}
	e.play(ctx)

	// A cancellation or an error gets here too. The fault goes first, and the namespace stays if it would not go.
	ctx = disconnected(ctx)
	e.restore(ctx)
	result := e.judge(ctx)
	if !slices.Contains(result.Codes, verdict.RollbackFailed) {
		e.teardown(ctx)
	}
	return conclude(result, result.Verdict, result.Finding.Error())
}

type trial struct {
	ExperimentInput
	next    api.Next
	journal journal.State
	// findings are those that the machine cannot know itself, such as a cancellation.
	findings verdict.Findings
	// armed is true from before the fault is prepared until its restoration has been tried.
	armed bool
	// started is true once an operation runs, and unproved while an applied fault waits for its proof.
	started, unproved bool
	// hold is true while the fault must stay in force for longer, and quiet once the system has settled.
	hold, quiet bool
}

func (e *trial) play(ctx workflow.Context) {
	e.step(ctx, act.DeployExperiment, 0, "Deploy to a new namespace")
	e.step(ctx, act.Preflight, 0, "Pin the cluster, pods, images and rig")
	if e.Control {
		e.step(ctx, act.RunUnharmed, 0, "Run the operation once with no fault")
	}
	for i, step := range e.Scenario.Steps {
		e.take(ctx, i+1, step)
	}
	e.restore(disconnected(ctx))
	if e.next != api.Stop {
		e.execute(ctx, on, act.Converge, 0, "Watch until the system is at rest")
	}
	if e.next != api.Stop && e.quiet {
		e.tellParent(ctx, api.Settled)
		e.execute(ctx, on, act.WatchQuiet, 0, "Watch for late effects")
	}
}

func (e *trial) take(ctx workflow.Context, number int, step api.Step) {
	summary := fmt.Sprintf("Step %d: %s %s", number, step.Kind, code(step.Summary))
	switch step.Kind {
	case scenarios.StepStart:
		e.step(ctx, act.StartOperation, number, summary)
		e.started = true
	case scenarios.StepWait, scenarios.StepKeep:
		e.step(ctx, act.Observe, number, summary)
	case scenarios.StepDo:
		e.step(ctx, act.Act, number, summary)
	case scenarios.StepInject:
		// An inject can time out after the fault has landed, so restoration is armed first.
		e.armed, e.unproved = e.next == api.Continue, true
		e.step(ctx, act.PrepareFault, number, "Journal the target of "+code(e.Scenario.Fault))
		e.step(ctx, act.InjectFault, number, "Check every identity again, and inject")
	case scenarios.StepRestore:
		if e.hold {
			e.step(ctx, act.HoldFault, number, "Leave the fault in force until its time is up")
		}
		e.restore(disconnected(ctx))
	}
	if e.unproved && (e.started || !e.Scenario.NeedsTraffic) {
		e.unproved = false
		e.step(ctx, act.ConfirmFault, number, "Prove that the fault took effect")
	}
}

// step does nothing once an earlier step has ended the scenario.
func (e *trial) step(ctx workflow.Context, activity any, number int, summary string) {
	if e.next == api.Continue {
		e.execute(ctx, on, activity, number, summary)
	}
}

// execute reports whether the activity gave an answer.
func (e *trial) execute(ctx workflow.Context, with options, activity any, number int, summary string) bool {
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("**Now:** %s\n\n**Journal:** %s", summary, code(string(e.journal))))
	var progress api.Progress
	in := api.StepID{ExperimentID: e.id(), Step: number}
	if err := workflow.ExecuteActivity(with(ctx, e.Assignment, summary), activity, in).Get(ctx, &progress); err != nil {
		e.findings, e.next = append(e.findings, activities.FindingOf(err)), api.Stop
		return false
	}
	if e.next != api.Stop {
		e.next = progress.Next
	}
	// The state mutation_attempted lasts a moment, and each signal lengthens the parent's history.
	if progress.Journal != e.journal && progress.Journal != journal.Injecting {
		e.tellParent(ctx, string(progress.Journal))
	}
	e.journal, e.hold, e.quiet = progress.Journal, progress.Hold, progress.Quiet
	return true
}

func (e *trial) tellParent(ctx workflow.Context, state string) {
	if parent := workflow.GetInfo(ctx).ParentWorkflowExecution; parent != nil {
		event := api.Event{Stage: evidence.Chaos, Experiment: e.id().Name(), State: state}
		workflow.SignalExternalWorkflow(disconnected(ctx), parent.ID, parent.RunID, journalSignal, event)
	}
}

func (e *trial) restore(ctx workflow.Context) {
	if !e.armed {
		return
	}
	e.armed, e.unproved = false, false
	if e.lost() || !e.execute(ctx, forUndo, act.RestoreFault, 0, "Undo the fault, and prove that it is gone") {
		e.findings = append(e.findings, verdict.Found(verdict.RollbackFailed, "the fault may still be in place"))
	}
}

func (e *trial) lost() bool { return e.findings.Has(verdict.MachineLost) }

func (e *trial) judge(ctx workflow.Context) (result api.ExperimentResult) {
	if !e.lost() {
		err := workflow.ExecuteActivity(on(ctx, e.Assignment, "Judge the record"), act.Judge, e.id(), e.findings).Get(ctx, &result)
		if err == nil {
			return result
		}
		e.findings = append(e.findings, activities.FindingOf(err))
	}
	return judge.ResultOf(e.findings)
}

// teardown only asks. The run's own teardown confirms that the namespace went, and says so if it did not.
func (e *trial) teardown(ctx workflow.Context) {
	if !e.lost() {
		_ = workflow.ExecuteActivity(forUndo(ctx, e.Assignment, "Delete the namespace"), act.TeardownExperiment, e.id()).Get(ctx, nil)
	}
}
