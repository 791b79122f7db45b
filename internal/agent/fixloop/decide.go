package fixloop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Verify applies the rules of `shakedown verify` to evidence whose signature is already known to be good.
func Verify(run evidence.Run, commit string) Verification {
	v := Verification{Verified: run.Commit == commit, Tree: run.Tree}
	// A pass that follows a failure does not qualify, but a person may accept it, so its objections are reported too.
	if run.Outcome.Qualifies || len(judge.Objections(run, judge.Demands{AcceptEarlierFailure: true})) == 0 {
		v.Objections = judge.Objections(run, judge.Demands{Commit: commit})
		v.Objections = v.Objections[:min(len(v.Objections), 3)]
	}
	for _, s := range run.Scenarios {
		if s.Judgement.Verdict != verdict.Failed {
			continue
		}
		// A failure with no fault is the simplest to repeat, and may be the cause of the others.
		if s.Rules.IsBaseline() {
			v.Failed = s.Rules.Name
			break
		}
		v.Failed = cmp.Or(v.Failed, s.Rules.Name)
	}
	for _, f := range cmp.Or(run.Search, new(evidence.Search)).Findings {
		if f.Reproduced > 0 {
			v.Failed, v.Found = cmp.Or(v.Failed, f.Scenario.Rules.Name), true
		}
	}
	return v
}

// stopCodes lists the codes that stop a loop, most urgent first. Most do so even if the run also failed, because the
// environment cannot be trusted. A broken application can cause the others, so they stop only a run that did not fail.
var stopCodes = []struct {
	code         verdict.Code
	stop         Stop
	unlessFailed bool
}{
	{verdict.RollbackFailed, RollbackFailed, false},
	{verdict.Cancelled, Cancelled, false},
	{verdict.MachineLost, Inconclusive, false},
	{verdict.TargetChanged, PreflightFailed, false},
	{verdict.TargetNotFound, PreflightFailed, false},
	{verdict.FaultNotActivated, ActivationFailed, false},
	{verdict.TeardownIncomplete, Inconclusive, false},
	{verdict.UnhealthyBeforeFault, PreflightFailed, true},
	{verdict.GateNotReached, ActivationFailed, true},
	{verdict.FaultMissedOperation, ActivationFailed, true},
}

// AfterRun stops the loop, unless the run failed in a way that an agent may fix or was a single scenario that passed.
func AfterRun(run Run) Ending {
	trusted := run.Signed && run.Verified
	if trusted && run.Qualifies && len(run.Objections) == 0 {
		return Qualified.Because("the whole contract passed in run %s", run.Run)
	}
	codes := slices.Concat(run.Codes, run.Unsigned.Codes())
	for _, t := range stopCodes {
		if slices.Contains(codes, t.code) && (!t.unlessFailed || run.Verdict != verdict.Failed) {
			return t.stop.Because("run %s ended with %s (%s)", run.Run, t.code, run.Headline)
		}
	}
	switch {
	case !run.Signed:
		return EvidenceRejected.Because("run %s left no evidence (%s)", run.Run, run.Headline)
	case !trusted:
		return EvidenceRejected.Because("the evidence of run %s does not verify", run.Run)
	case len(run.Objections) > 0:
		return EvidenceRejected.Because("run %s passed, but %s", run.Run, strings.Join(run.Objections, "; "))
	case run.Verdict == verdict.Refused:
		return Refused.Because("run %s was %s", run.Run, run.Headline)
	case run.Verdict == verdict.Inconclusive:
		return Inconclusive.Because("run %s was %s", run.Run, run.Headline)
	case run.Verdict == verdict.Passed && run.Scenario == "":
		return CannotQualify.Because("run %s passed, but %s", run.Run, strings.Join(run.Reasons, "; "))
	}
	return Ending{}
}

// Control returns the commit that first failed a scenario, unless it has been run as a control already. The agent can edit
// the switch that a scenario's own control turns, but not a commit that it was given.
func Control(loop *Result, scenario string) (commit string) {
	for _, run := range slices.Backward(loop.Ended()) {
		if run.Control && run.Scenario == scenario {
			return ""
		} else if scenario != "" && run.Failed == scenario && run.Try == 0 && !run.Control {
			commit = run.Commit
		}
	}
	return commit
}

// AfterControl stops the loop unless the commit that failed has failed again. A pass of the fix would otherwise say nothing.
func AfterControl(run Run) Ending {
	if ending := AfterRun(run); ending.Ends() || run.Failed == run.Scenario {
		return ending
	}
	return ControlPassed.Because("commit %.7s did not fail scenario %s again in run %s, so a pass does not show a fix", run.Commit, run.Scenario, run.Run)
}

// AfterTries stops the loop if one of the agent's own runs left a fault in place.
func AfterTries(attempt Attempt) Ending {
	for _, run := range attempt.Runs {
		if slices.Contains(run.Codes, verdict.RollbackFailed) {
			return AfterRun(run)
		}
	}
	return Ending{}
}

// BeforeAgent stops a loop that has no attempt left.
func BeforeAgent(request Request, loop *Result) Ending {
	if n := loop.Current().Number; n >= request.Attempts {
		return AttemptsSpent.Because("attempt %d of %d %s", n, request.Attempts, loop.LastEnded().Headline)
	}
	return Ending{}
}

// AfterAgent stops the loop if the agent exited with an error. Its unfinished work is not committed.
func AfterAgent(exitCode int) Ending {
	if exitCode != 0 {
		return AgentFailed.Because("the agent exited with code %d", exitCode)
	}
	return Ending{}
}

// AfterChange stops the loop if the agent changed nothing, changed the contract, or went back to an earlier attempt.
func AfterChange(loop *Result) Ending {
	change := loop.Current().Change
	if change.Commit == "" {
		return NoChange.Because("the agent changed nothing")
	} else if len(change.Touched) > 0 {
		return ContractTouched.Because("the agent touched the contract: %s", strings.Join(change.Touched, "; "))
	}
	for _, earlier := range loop.Attempts {
		// Running the same files again would be retrying a failure until it passes.
		if slices.ContainsFunc(earlier.Runs, func(run Run) bool { return run.Tree == change.Tree && (run.Try == 0 || run.Verdict == verdict.Failed) }) {
			return NoChange.Because("the agent went back to the files of attempt %d, which failed", earlier.Number)
		}
	}
	return Ending{}
}

// A Stop is a stable word for why a loop ended.
type Stop string

// The stops.
const (
	Qualified Stop = "qualified"

	AttemptsSpent Stop = "attempts_spent"
	TimeSpent     Stop = "time_spent"
	NoChange      Stop = "no_change"
	AgentFailed   Stop = "agent_failed"

	PreflightFailed  Stop = "preflight_failed"
	ActivationFailed Stop = "activation_failed"
	RollbackFailed   Stop = "rollback_failed"
	EvidenceRejected Stop = "evidence_rejected"
	CannotQualify    Stop = "cannot_qualify"
	ControlPassed    Stop = "control_passed"
	Inconclusive     Stop = "inconclusive"
	Cancelled        Stop = "cancelled"

	ContractTouched Stop = "contract_touched"
	Refused         Stop = "refused"
	AgentNotAllowed Stop = "agent_not_allowed"
)

var meanings = map[Stop]struct {
	verdict  verdict.Verdict
	nextStep string
}{
	Qualified: {verdict.Passed, ""},

	AttemptsSpent: {verdict.Failed, "Read the last report. To go on from the branch, name it with --commit."},
	TimeSpent:     {verdict.Failed, "Read the last report. To go on from the branch, name it with --commit."},
	NoChange:      {verdict.Failed, "Read the agent's log: it may say that the contract looks wrong."},
	AgentFailed:   {verdict.Failed, "Read the agent's log, and check `agent.env` and `agent.read_only` in the settings."},

	PreflightFailed:  {verdict.Inconclusive, "Read the last report, and make the target healthy and unmistakable with no fault."},
	ActivationFailed: {verdict.Inconclusive, "Read the last report, and find out why the fault did not meet the operation."},
	RollbackFailed:   {verdict.Inconclusive, "Inspect the environment that was kept, then run `shakedown recover`."},
	EvidenceRejected: {verdict.Inconclusive, "Run `shakedown verify` on the last evidence, and decide whether to accept it."},
	CannotQualify:    {verdict.Inconclusive, "Give the contract a scenario with a fault and an image that is built from the commit, and review it."},
	ControlPassed:    {verdict.Inconclusive, "The failure is rare. Measure both commits with `shakedown run --scenario NAME --repeat 30`, or make the scenario surer with a gate."},
	Inconclusive:     {verdict.Inconclusive, "Read the last report and `shakedown logs`, then run again."},
	Cancelled:        {verdict.Inconclusive, "Run again."},

	ContractTouched: {verdict.Refused, "Read the branch's last commit. Only a trusted reviewer may change the contract."},
	Refused:         {verdict.Refused, "Run `shakedown run` to see all that was refused, and what to do about it."},
	AgentNotAllowed: {verdict.Refused, "Ask the worker's operator to list this exact command under `agent.commands`."},
}

// NextStep tells a person what to do about the stop.
func (s Stop) NextStep() string { return meanings[s].nextStep }

// NeedsPerson reports whether someone must decide what happens next.
func (s Stop) NeedsPerson() bool { return s != Qualified && s != Cancelled }

// An Ending says why a loop stops. The zero value means that it continues.
type Ending struct {
	Stop   Stop   `json:"stop,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Because makes an ending. The reason reaches history and messages, so it holds only names, counts and codes.
func (s Stop) Because(format string, args ...any) Ending {
	return Ending{Stop: s, Reason: fmt.Sprintf(format, args...)}
}

// Ends reports whether the loop must stop.
func (e Ending) Ends() bool { return e.Stop != "" }
