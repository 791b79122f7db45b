package fixloop

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Verify reads a run's evidence, whose signature is good, as the release gate would.
func Verify(run evidence.Run, commit string) Verification {
	exam := Verification{Verified: run.Commit == commit, Tree: run.Tree}
	// A person may accept a pass that follows a failure, so that too is put before one.
	if run.Outcome.Qualifies || len(judge.Objections(run, judge.Demands{AcceptEarlierFailure: true})) == 0 {
		exam.Objections = judge.Objections(run, judge.Demands{Commit: commit})
		exam.Objections = exam.Objections[:min(len(exam.Objections), 3)]
	}
	for _, s := range run.Scenarios {
		if s.Judgement.Verdict != verdict.Failed {
			continue
		}
		// A failure with no fault is the simplest to repeat, and may be the cause of the others.
		if s.Rules.Fault == nil {
			exam.Failed = s.Rules.Name
			break
		}
		exam.Failed = cmp.Or(exam.Failed, s.Rules.Name)
	}
	return exam
}

// troubles are in order of urgency. Those that are not excused stop the loop even beside a failure, since
// the environment cannot be trusted. The excused ones are what a broken application does to other scenarios.
var troubles = []struct {
	code    verdict.Code
	stop    Stop
	excused bool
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

// AfterRun lets the loop go on after a failure that an agent may mend, and after one scenario's pass.
func AfterRun(run Run) Ending {
	trusted := run.Signed && run.Verified
	if trusted && run.Qualifies && len(run.Objections) == 0 {
		return Qualified.Because("the whole contract passed in run %s", run.Run)
	}
	codes := slices.Concat(run.Codes, run.Unsigned.Codes())
	for _, t := range troubles {
		if slices.Contains(codes, t.code) && (!t.excused || run.Verdict != verdict.Failed) {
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
func BeforeAgent(request Request, sofar *Result) Ending {
	if n := sofar.Current().Number; n >= request.Attempts {
		return AttemptsSpent.Because("attempt %d of %d %s", n, request.Attempts, sofar.LastEnded().Headline)
	}
	return Ending{}
}

// AfterAgent stops at an agent that gave up. What it left half done is not committed.
func AfterAgent(exitCode int) Ending {
	if exitCode != 0 {
		return AgentFailed.Because("the agent exited with code %d", exitCode)
	}
	return Ending{}
}

// AfterChange lets the current attempt run if it is new, and leaves the contract alone.
func AfterChange(sofar *Result) Ending {
	change := sofar.Current().Change
	if change.Commit == "" {
		return NoChange.Because("the agent changed nothing")
	} else if len(change.Touched) > 0 {
		return ContractTouched.Because("the agent touched the contract: %s", strings.Join(change.Touched, "; "))
	}
	for _, earlier := range sofar.Attempts {
		// Running it again could only be running until green.
		if slices.ContainsFunc(earlier.Runs, func(run Run) bool { return run.Tree == change.Tree }) {
			return NoChange.Because("the agent went back to the files of attempt %d, which failed", earlier.Number)
		}
	}
	return Ending{}
}
