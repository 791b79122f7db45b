package fixloop

import (
	"fmt"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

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
