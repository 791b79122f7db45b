package verdict

// A Code is a stable word for one kind of finding.
type Code string

// The candidate broke its contract.
const (
	CIFailed          Code = "ci_failed"
	BuildFailed       Code = "build_failed"
	DeployFailed      Code = "deploy_failed"
	E2EFailed         Code = "e2e_failed"
	ContractViolated  Code = "contract_violated"
	NotConverged      Code = "not_converged"
	OperationRejected Code = "operation_rejected"
)

// The run could not reach a verdict.
const (
	UnhealthyBeforeFault Code = "unhealthy_before_fault"
	TargetNotFound       Code = "target_not_found"
	TargetChanged        Code = "target_changed"
	GateNotReached       Code = "gate_not_reached"
	WaitExpired          Code = "wait_expired"
	FaultNotActivated    Code = "fault_not_activated"
	FaultMissedOperation Code = "fault_missed_operation"
	FaultLapsed          Code = "fault_lapsed"
	FaultTooShort        Code = "fault_too_short"
	RestorationUnproved  Code = "restoration_unproved"
	ClusterUnhealthy     Code = "cluster_unhealthy"
	CounterReset         Code = "counter_reset"
	ObservationGap       Code = "observation_gap"
	FieldUnknown         Code = "field_unknown"
	CallUnidentified     Code = "call_unidentified"
	OperationUnknown     Code = "operation_unknown"
	RollbackFailed       Code = "rollback_failed"
	ControlDidNotFail    Code = "control_did_not_fail"
	EvidenceOverflow     Code = "evidence_overflow"
	NothingChecked       Code = "nothing_checked"
	FixtureOutdated      Code = "fixture_outdated"
	Cancelled            Code = "cancelled"
	MachineLost          Code = "machine_lost"
	HarnessError         Code = "harness_error"
	TeardownIncomplete   Code = "teardown_incomplete"
)

// The run was refused before it started.
const (
	ContractInvalid    Code = "contract_invalid"
	SourceUnreadable   Code = "source_unreadable"
	SubmoduleRefused   Code = "submodule_refused"
	ContractUnreviewed Code = "contract_unreviewed"
	ContractChanged    Code = "contract_changed"
	LockOutdated       Code = "lock_outdated"
	DraftNotAllowed    Code = "draft_not_allowed"
	ObjectRefused      Code = "object_refused"
	EgressRefused      Code = "egress_refused"
	SecretMissing      Code = "secret_missing"
)

type meaning struct {
	verdict  Verdict
	nextStep string
}

var meanings = map[Code]meaning{
	CIFailed:          {Failed, "Read the command's output with `shakedown logs`, and fix the code."},
	BuildFailed:       {Failed, "Read the build's output with `shakedown logs`, and fix the image."},
	DeployFailed:      {Failed, "Fix the objects that are named, so that they are accepted and become ready."},
	E2EFailed:         {Failed, "Read the tests' output with `shakedown logs`, and fix the code."},
	ContractViolated:  {Failed, "Compare want with got, and fix the application."},
	NotConverged:      {Failed, "Find out why the operation never settled after the fault was undone."},
	OperationRejected: {Failed, "The application answered a probe with an error. Fix it, or give the probe an `ok` condition."},

	UnhealthyBeforeFault: {Inconclusive, "Make the application healthy with no fault first."},
	TargetNotFound:       {Inconclusive, "Check the fault's target, container and pod against the manifests."},
	TargetChanged:        {Inconclusive, "Find out what else changes this cluster, then run again."},
	GateNotReached:       {Inconclusive, "Check that the operation makes that many calls to the witness."},
	WaitExpired:          {Inconclusive, "The condition never held before the fault. Check the step against the observed fields."},
	FaultNotActivated:    {Inconclusive, "Check that the operation really uses the faulted link or workload."},
	FaultMissedOperation: {Inconclusive, "Land the fault on the work: add a gate, name the `pod` that holds it, or inject before start."},
	FaultLapsed:          {Inconclusive, "The worker was away for longer than the fault's lease. Run again."},
	FaultTooShort:        {Inconclusive, "Removing the fault freed a request that might have hung for ever. Keep the fault past the client's timeout, with `for` or a `wait`."},
	RestorationUnproved:  {Inconclusive, "Write a `restored` condition that is false for as long as the fault is in force."},
	ClusterUnhealthy:     {Inconclusive, "The cluster or the machine failed, and not the candidate. Check it with `shakedown doctor`, then run again."},
	CounterReset:         {Inconclusive, "Take the field out of `counters` if its fall is a loss to be judged, or count something that outlives a restart."},
	ObservationGap:       {Inconclusive, "The harness could not watch without a break. Run again, with a lower --parallel if the machine is busy."},
	FieldUnknown:         {Inconclusive, "Check the probe and the expression that give this field."},
	CallUnidentified:     {Inconclusive, "Make the witness's identity expression fit every call."},
	OperationUnknown:     {Inconclusive, "A probe got no answer, and it is never sent twice. Run again."},
	RollbackFailed:       {Inconclusive, "The environment was kept. Inspect it, then run `shakedown recover RUN`."},
	ControlDidNotFail:    {Inconclusive, "Make the control weak enough to break, or the fault strong enough to break it."},
	EvidenceOverflow:     {Inconclusive, "Observe fewer or steadier fields, so that the record fits its bound."},
	NothingChecked:       {Inconclusive, "Add a scenario with a steady state."},
	FixtureOutdated:      {Inconclusive, "Run the scenario on a cluster, and record it with `shakedown rehearse --record`."},
	Cancelled:            {Inconclusive, "Run again."},
	MachineLost:          {Inconclusive, "Bring the run's worker back and run `shakedown recover` there, then run again."},
	HarnessError:         {Inconclusive, "Read `shakedown logs`, and check the machine with `shakedown doctor`."},
	TeardownIncomplete:   {Inconclusive, "Remove the blocker that is named, then run `shakedown recover RUN`."},

	ContractInvalid:    {Refused, "Run `shakedown validate`, and mend what it lists."},
	SourceUnreadable:   {Refused, "Push the commit, and give `shakedown run` a git URL that the workers can fetch."},
	SubmoduleRefused:   {Refused, "Commit the submodule's files in its place. If nothing that is built, tested or deployed needs them, give it `update = none` in .gitmodules."},
	ContractUnreviewed: {Refused, "Have a trusted reviewer run `shakedown review` and commit the lock, or try it with --draft."},
	ContractChanged:    {Refused, "Undo the change, or have a trusted reviewer run `shakedown review`."},
	LockOutdated:       {Refused, "Use the newest lock, or have a trusted reviewer run `shakedown review`."},
	DraftNotAllowed:    {Refused, "Run the draft on your own machine, or ask the operator to allow drafts."},
	ObjectRefused:      {Refused, "Remove the object from the manifests, or list it under `deploy.exclude`."},
	EgressRefused:      {Refused, "Use a witness in place of the outside host, or ask the operator to allow it on k3d."},
	SecretMissing:      {Refused, "Ask the operator to add the secret to the settings."},
}

// Verdict is the verdict that a finding with this code leads to. An unknown code is inconclusive.
func (c Code) Verdict() Verdict { return meanings[c].verdict }

// NextStep tells a person what to do about the code.
func (c Code) NextStep() string { return meanings[c].nextStep }
