package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
)

// FetchEvidence fetches one chunk from the machine that signed it. Evidence can be larger than a payload,
// and a workflow for each chunk keeps it out of the run's own history.
func FetchEvidence(ctx workflow.Context, in api.FetchInput) (chunk api.Chunk, err error) {
	ctx = onMachine(ctx, api.Assignment{Machine: in.Machine, LostAfter: time.Minute}, "Read a piece of the evidence")
	ctx = workflow.WithTaskQueue(ctx, api.EvidenceQueue(in.Machine))
	err = workflow.ExecuteActivity(ctx, act.ReadEvidence, in.Run, in.Offset).Get(ctx, &chunk)
	return chunk, err
}
