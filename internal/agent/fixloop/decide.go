package fixloop

import (
	"cmp"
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
		if s.Rules.Fault == nil {
			v.Failed = s.Rules.Name
			break
		}
		v.Failed = cmp.Or(v.Failed, s.Rules.Name)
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
		if slices.ContainsFunc(earlier.Runs, func(run Run) bool { return run.Tree == change.Tree }) {
			return NoChange.Because("the agent went back to the files of attempt %d, which failed", earlier.Number)
		}
	}
	return Ending{}
}
