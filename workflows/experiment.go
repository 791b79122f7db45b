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

const journalSignal = "progress"

// ExperimentInput is one scenario of a run, or its control.
type ExperimentInput struct {
	Assignment api.Assignment `json:"assignment"`
	Scenario   api.Outline    `json:"scenario"`
	Control    bool           `json:"control,omitempty"`
	Repeat     int            `json:"repeat,omitempty"`
	// Limit is the longest that the contract lets any one step take.
	Limit time.Duration `json:"limit,omitempty"`
}

func (in ExperimentInput) id() api.ExperimentID {
	return api.ExperimentID{Run: in.Assignment.Run, Scenario: in.Scenario.Name, Control: in.Control, Repeat: in.Repeat}
}

// Experiment runs one scenario in a namespace of its own. An error or a cancellation skips the remaining
// steps, but never the restoration, the judgement or the teardown.
func Experiment(ctx workflow.Context, in ExperimentInput) (api.ExperimentResult, error) {
	e := &experiment{ExperimentInput: in, progress: api.Progress{Next: api.Continue}, journals: map[string]journal.State{}}
	e.setUp(ctx)
	e.takeSteps(ctx)
	e.restoreAll(ctx)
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
	// progress is the last activity's answer.
	progress api.Progress
	// journals mirrors the state that each fault's last activity returned.
	journals map[string]journal.State
	// findings are those that the machine cannot know itself, such as a cancellation.
	findings verdict.Findings
	// mustRestore lists a fault before it is injected, because an injection may succeed without replying.
	mustRestore []api.Step
}

func (e *experiment) setUp(ctx workflow.Context) {
	e.step(ctx, act.DeployExperiment, e.at(0, ""), "Deploy to a new namespace")
	e.step(ctx, act.Preflight, e.at(0, ""), "Pin the cluster, pods, images and rig")
	if e.Control {
		e.step(ctx, act.RunUnharmed, e.at(0, ""), "Run the operation once with no fault")
	}
}

func (e *experiment) takeSteps(ctx workflow.Context) {
	steps, started := e.Scenario.Steps, false
	for i, step := range steps {
		e.take(ctx, i+1, step)
		started = started || step.Kind == scenarios.StepStart
		// Some faults can be proved only once an operation sends traffic through them. That wait comes after the
		// injections that follow at once, whose gates may be holding the traffic up.
		flowing := started && (i+1 == len(steps) || steps[i+1].Kind != scenarios.StepInject)
		for _, fault := range e.mustRestore {
			if e.journals[fault.Fault] == journal.Injecting && (flowing || !fault.NeedsTraffic) {
				e.step(ctx, act.ConfirmFault, e.at(i+1, fault.Fault), "Prove that "+called(fault)+" took effect")
			}
		}
	}
}

func (e *experiment) take(ctx workflow.Context, number int, step api.Step) {
	at, summary := e.at(number, step.Fault), fmt.Sprintf("Step %d: %s %s", number, step.Kind, plain(step.Summary))
	switch step.Kind {
	case scenarios.StepStart:
		e.step(ctx, act.StartOperation, at, summary)
	case scenarios.StepWait, scenarios.StepKeep:
		e.step(ctx, act.Observe, at, summary)
	case scenarios.StepDo:
		e.step(ctx, act.Act, at, summary)
	case scenarios.StepInject:
		// An inject can time out after the fault has landed, so restoration is armed first.
		if e.progress.Next == api.Continue {
			e.mustRestore = append(e.mustRestore, step)
		}
		e.step(ctx, act.PrepareFault, at, "Journal the target of "+plain(step.Summary))
		e.step(ctx, act.InjectFault, at, "Check every identity again, and inject")
	case scenarios.StepRestore:
		if e.progress.Hold {
			e.step(ctx, act.HoldFault, at, "Leave "+called(step)+" in force until its time is up")
		}
		// Once the steps have been cut short, their order no longer counts, and restoreAll takes over.
		if e.progress.Next == api.Continue {
			e.restore(ctx, step)
		}
	}
}

// restoreAll undoes what is left in reverse order. One fault that stays does not stop the others from going.
func (e *experiment) restoreAll(ctx workflow.Context) {
	for len(e.mustRestore) > 0 {
		e.restore(ctx, e.mustRestore[len(e.mustRestore)-1])
	}
}

func (e *experiment) restore(ctx workflow.Context, fault api.Step) {
	e.mustRestore = slices.DeleteFunc(e.mustRestore, func(other api.Step) bool { return other.Fault == fault.Fault })
	if e.lost() || !e.execute(disconnected(ctx), forUndo, act.RestoreFault, e.at(0, fault.Fault), "Undo "+called(fault)+", and prove that it is gone") {
		e.findings = append(e.findings, judge.AboutFault(fault.Fault, verdict.Found(verdict.RollbackFailed, "the fault may still be in place")))
	}
}

func called(fault api.Step) string {
	if fault.Fault == "" {
		return "the fault"
	}
	return "fault " + plain(fault.Fault)
}

func (e *experiment) converge(ctx workflow.Context) {
	if e.progress.Next != api.Stop {
		e.execute(ctx, onMachine, act.Converge, e.at(0, ""), "Watch until the system is at rest")
	}
	if e.progress.Next != api.Stop && e.progress.Quiet {
		e.tellParent(ctx, api.Event{State: api.Settled})
		e.execute(ctx, onMachine, act.WatchQuiet, e.at(0, ""), "Watch for late effects")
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

func (e *experiment) at(step int, fault string) api.StepID {
	return api.StepID{FaultID: api.FaultID{ExperimentID: e.id(), Fault: fault}, Step: step}
}

// step does nothing once an earlier step has ended the scenario.
func (e *experiment) step(ctx workflow.Context, activity any, at api.StepID, summary string) {
	if e.progress.Next == api.Continue {
		e.execute(ctx, onMachine, activity, at, summary)
	}
}

// execute reports whether the activity gave an answer.
func (e *experiment) execute(ctx workflow.Context, with options, activity any, at api.StepID, summary string) bool {
	workflow.SetCurrentDetails(ctx, "**Now:** "+summary+e.faultStates())
	var progress api.Progress
	if err := workflow.ExecuteActivity(allowing(with(ctx, e.Assignment, summary), e.Limit), activity, at).Get(ctx, &progress); err != nil {
		e.findings = append(e.findings, activities.FindingOf(err))
		e.progress.Next = api.Stop
		return false
	}
	if e.progress.Next == api.Stop {
		progress.Next = api.Stop
	}
	e.progress = progress
	if state := progress.Journal; state != "" && state != e.journals[at.Fault] {
		e.journals[at.Fault] = state
		// Injecting is not reported: it lasts a moment, and each signal lengthens the parent's history.
		if state != journal.Injecting {
			e.tellParent(ctx, api.Event{State: string(state), Detail: judge.FaultLabel(at.Fault)})
		}
	}
	return true
}

func (e *experiment) faultStates() (text string) {
	for _, step := range e.Scenario.Steps {
		if state := e.journals[step.Fault]; step.Kind == scenarios.StepInject && state != "" {
			text += fmt.Sprintf("\n\n%s: %s", code(step.Summary), state.Words())
		}
	}
	return text
}

func (e *experiment) tellParent(ctx workflow.Context, event api.Event) {
	if parent := workflow.GetInfo(ctx).ParentWorkflowExecution; parent != nil {
		event.Stage, event.Experiment = evidence.Chaos, e.id().Name()
		workflow.SignalExternalWorkflow(disconnected(ctx), parent.ID, parent.RunID, journalSignal, event)
	}
}

func (e *experiment) lost() bool { return e.findings.Has(verdict.MachineLost) }
