package api

import (
	"time"
)

// TaskQueue is shared by all workers. It carries the workflows, and the claim that ties a run to a machine.
const TaskQueue = "shakedown"

// MachineQueue carries the work that needs one machine's checkout, cluster or journal.
func MachineQueue(machine string) string { return TaskQueue + "-" + machine }

// EvidenceQueue carries the activities that only read a machine's stored evidence. It is not versioned,
// because a workflow of any build may need the evidence of a run that another build made.
func EvidenceQueue(machine string) string { return MachineQueue(machine) + "-evidence" }

// The workflows that a client starts. It starts them by name, so that it does not link their code.
const (
	QualifyWorkflow       = "Qualify"
	ImproveWorkflow       = "Improve"
	PushWorkflow          = "Push"
	FetchEvidenceWorkflow = "FetchEvidence"
)

// TeardownID is the ID of the workflow that tears a run down after its own has ended.
func TeardownID(run string) string { return run + "/run.teardown" }

// StatusQuery takes the number of events that the caller already has, and returns a run's Status.
const StatusQuery = "status"

// TryUpdate takes a commit that holds an agent's working tree, and returns the fix loop's run of it.
const TryUpdate = "try"

// The search attributes of a Qualify workflow, all keywords. Its memo has the same keys.
const (
	ProjectKey = "ShakedownProject"
	CommitKey  = "ShakedownCommit"
	RunKey     = "ShakedownRun"
	VerdictKey = "ShakedownVerdict"
)

// FailureKey names the memo in which a failed run leaves a Failure.
const FailureKey = "ShakedownFailure"

// An Assignment ties a run to the machine that admitted it.
type Assignment struct {
	Run     string `json:"run"`
	Machine string `json:"machine"`
	// LostAfter is how long the run waits for the machine to take an activity, or 0 for no limit.
	LostAfter time.Duration `json:"lost_after"`
	// Searchable says that Temporal knows our search attributes.
	Searchable bool   `json:"searchable,omitempty"`
	Link       string `json:"link,omitempty"`
	// UpdateEvery is 0 where Telegram is not set up.
	UpdateEvery time.Duration `json:"update_every,omitempty"`
	// Statuses says that GitHub gets this commit's status.
	Statuses bool `json:"statuses,omitempty"`
	Peer     Peer `json:"peer,omitzero"`
}

// FetchInput asks a machine for one chunk of a run's evidence.
type FetchInput struct {
	Run     string `json:"run"`
	Machine string `json:"machine"`
	Offset  int    `json:"offset"`
}

// A Chunk is one piece of a run's evidence.
type Chunk struct {
	Data      []byte `json:"data"`
	Last      bool   `json:"last,omitempty"`
	PublicKey []byte `json:"public_key"`
	// Found holds the scenarios that the run's search wrote, by name. It comes with the last chunk.
	Found map[string][]byte `json:"found,omitempty"`
}
