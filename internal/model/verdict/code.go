package verdict

// A Code is a stable word for one kind of finding.
type Code string

// The candidate broke its contract.
var (
	CIFailed          = define("ci_failed", Failed, "Read the command's output with `shakedown logs`, and fix the code.")
	BuildFailed       = define("build_failed", Failed, "Read the build's output with `shakedown logs`, and fix the image.")
	DeployFailed      = define("deploy_failed", Failed, "Fix the objects that are named, so that they are accepted and become ready.")
	E2EFailed         = define("e2e_failed", Failed, "Read the tests' output with `shakedown logs`, and fix the code.")
	ContractViolated  = define("contract_violated", Failed, "Compare want with got, and fix the application.")
	NotConverged      = define("not_converged", Failed, "Find out why the operation never settled after the fault was undone.")
	OperationRejected = define("operation_rejected", Failed, "The application answered a probe with an error. Fix it, or if the answer is right, make the probe's `ok` accept it.")
)

// The run could not reach a verdict.
var (
	UnhealthyBeforeFault = define("unhealthy_before_fault", Inconclusive, "Make the application healthy with no fault first.")
	TargetNotFound       = define("target_not_found", Inconclusive, "Check the fault's target, container and pod against the manifests.")
	TargetChanged        = define("target_changed", Inconclusive, "Find out what else changes this cluster, then run again.")
	GateNotReached       = define("gate_not_reached", Inconclusive, "Check that the operation makes that many calls to the witness.")
	WaitExpired          = define("wait_expired", Inconclusive, "The condition never held before the fault. Check the step against the observed fields.")
	FaultNotActivated    = define("fault_not_activated", Inconclusive, "Check that the operation really uses the faulted link or workload.")
	FaultMissedOperation = define("fault_missed_operation", Inconclusive, "Land the fault on the work. The finding says what would do that in this scenario.")
	FaultLapsed          = define("fault_lapsed", Inconclusive, "The worker was away for longer than the fault's lease. Run again.")
	FaultTooShort        = define("fault_too_short", Inconclusive, "The fault was removed before it had done its work. Keep it past the client's timeouts and retries, with `for` or a `wait`.")
	RestorationUnproved  = define("restoration_unproved", Inconclusive, "Write a `restored` condition that is false for as long as the fault is in force.")
	ImageUnavailable     = define("image_unavailable", Inconclusive, "Let this machine reach the registry, or give the image a mirror or a file under `images` in the settings.")
	ClusterUnhealthy     = define("cluster_unhealthy", Inconclusive, "The cluster or the machine failed, and not the candidate. Check it with `shakedown doctor`, then run again.")
	CounterReset         = define("counter_reset", Inconclusive, "Take the field out of `counters` if its fall is a loss to be judged, or count something that outlives a restart.")
	ObservationGap       = define("observation_gap", Inconclusive, "The harness could not watch without a break. Run again, with a lower --parallel if the machine is busy.")
	FieldUnknown         = define("field_unknown", Inconclusive, "Check the probe and the expression that give this field.")
	CallUnidentified     = define("call_unidentified", Inconclusive, "Make the witness's identity expression fit every call.")
	UnwitnessedCall      = define("unwitnessed_call", Inconclusive, "Read the host's name in `shakedown trace`. Give it a witness, or if its calls have no effect that matters, list it under `ignore_hosts`.")
	WitnessDistrusted    = define("witness_distrusted", Inconclusive, "Make the client trust the certificate in the file that SSL_CERT_FILE names.")
	OperationUnknown     = define("operation_unknown", Inconclusive, "A probe got no answer, and it is never sent twice. Run again.")
	RollbackFailed       = define("rollback_failed", Inconclusive, "The environment was kept. Inspect it, then run `shakedown recover RUN`.")
	ControlDidNotFail    = define("control_did_not_fail", Inconclusive, "Make the control weak enough to break, or the fault strong enough to break it.")
	EvidenceOverflow     = define("evidence_overflow", Inconclusive, "Observe fewer or steadier fields, so that the record fits its bound.")
	NothingChecked       = define("nothing_checked", Inconclusive, "Add a scenario with a steady state.")
	NothingSearched      = define("nothing_searched", Inconclusive, "Give the operation work that passes between pods or reaches a witness, and see in the report's map what kept the trials from a result.")
	NotReproduced        = define("not_reproduced", Inconclusive, "A trial broke the system once, and its repeats did not. Read its timeline, and run its scenario until you know why.")
	FixtureOutdated      = define("fixture_outdated", Inconclusive, "Run the scenario on a cluster, and record it with `shakedown rehearse --record`.")
	Cancelled            = define("cancelled", Inconclusive, "Run again.")
	MachineLost          = define("machine_lost", Inconclusive, "Bring the run's worker back and run `shakedown recover` there, then run again.")
	HarnessError         = define("harness_error", Inconclusive, "Read `shakedown logs`, and check the machine with `shakedown doctor`.")
	TeardownIncomplete   = define("teardown_incomplete", Inconclusive, "Remove the blocker that is named, then run `shakedown recover RUN`.")
)

// The run was refused before it started.
var (
	ContractInvalid    = define("contract_invalid", Refused, "Run `shakedown validate`, and mend what it lists.")
	SourceUnreadable   = define("source_unreadable", Refused, "Push the commit, and give `shakedown run` a git URL that the workers can fetch.")
	SubmoduleRefused   = define("submodule_refused", Refused, "Run `git submodule update --init --recursive` in a clone, and name that directory. If nothing that is built, tested or deployed needs the submodule, give it `update = none` in .gitmodules.")
	RevisionUnusable   = define("revision_unusable", Refused, "Fetch the commit that the rollout is `from`, as a shallow clone lacks it, or name an earlier one that builds.")
	ContractUnreviewed = define("contract_unreviewed", Refused, "Have a trusted reviewer run `shakedown review` and commit the lock, or try it with --draft.")
	ContractChanged    = define("contract_changed", Refused, "Undo the change, or have a trusted reviewer run `shakedown review`.")
	LockOutdated       = define("lock_outdated", Refused, "Use the newest lock of this branch, in a clone with its whole history, or have a trusted reviewer run `shakedown review`.")
	DraftNotAllowed    = define("draft_not_allowed", Refused, "Run the draft on your own machine, or ask the operator to allow drafts.")
	ObjectRefused      = define("object_refused", Refused, "Remove the object from the manifests, or list it under `deploy.exclude`.")
	EgressRefused      = define("egress_refused", Refused, "Use a witness in place of the outside host, or ask the operator to allow it on k3d.")
	SecretMissing      = define("secret_missing", Refused, "Ask the operator to add the secret to the settings.")
)

type meaning struct {
	verdict  Verdict
	nextStep string
}

var meanings = map[Code]meaning{}

// define declares a code together with its meaning, so that no code can lack one.
func define(code Code, verdict Verdict, nextStep string) Code {
	meanings[code] = meaning{verdict, nextStep}
	return code
}

// Verdict is the verdict that a finding with this code leads to. An unknown code is inconclusive.
func (c Code) Verdict() Verdict { return meanings[c].verdict }

// NextStep tells a person what to do about the code.
func (c Code) NextStep() string { return meanings[c].nextStep }
