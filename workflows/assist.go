package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

const (
	assistantSignal = "assistant"
	mostAssistants  = 8
)

// inviteAssistants keeps one invitation open to the fleet. dismiss withdraws it, and returns once every assistant has torn down.
func (q *qualify) inviteAssistants(ctx workflow.Context) (dismiss func()) {
	if q.assignment.Peer.Address == "" {
		return func() {}
	}
	// A cancelled search still has faults to restore on them, so only dismiss ends their work.
	ctx, end := workflow.NewDisconnectedContext(ctx)
	working := workflow.NewWaitGroup(ctx)
	working.Go(ctx, func(ctx workflow.Context) {
		for number := 1; number <= mostAssistants && ctx.Err() == nil; number++ {
			invitation := api.Invitation{Run: q.assignment.Run, Number: number, Lead: q.assignment.Peer, Request: q.request}
			var assistant api.Assignment
			if workflow.ExecuteActivity(forClaim(ctx, api.TaskQueue, 0), admission.Assist, invitation).Get(ctx, &assistant) == nil {
				working.Go(ctx, func(ctx workflow.Context) { q.employ(ctx, assistant) })
			}
		}
	})
	return func() {
		end()
		working.Wait(disconnected(ctx))
	}
}

// employ lends an assistant to the search until the context ends. What goes wrong there is news, and no finding.
func (q *qualify) employ(ctx workflow.Context, assistant api.Assignment) {
	name := "assistant " + assistant.Machine
	q.post(ctx, began(evidence.Explore, name))
	place, trouble := q.equip(ctx, assistant)
	if trouble.Code == "" {
		workflow.SignalExternalWorkflow(ctx, q.searchID(), "", assistantSignal, place)
		ctx.Done().Receive(ctx, nil)
	}
	ctx = disconnected(ctx)
	var kept bool
	if trouble.Code != verdict.MachineLost {
		err := workflow.ExecuteActivity(forUndo(ctx, assistant, "Remove the assistant's namespaces and cluster"), act.Teardown, assistant.Run).Get(ctx, &kept)
		if err != nil || kept {
			trouble = verdict.Found(verdict.TeardownIncomplete, "run `shakedown recover` on that machine")
		}
	}
	if trouble.Code == "" {
		q.post(ctx, ended(evidence.Explore, name, verdict.Passed, trouble))
	} else {
		q.post(ctx, ended(evidence.Explore, name, verdict.Inconclusive, trouble))
	}
}

// equip checks the commit against the assistant's own settings, and gives it the run's images and a cluster.
func (q *qualify) equip(ctx workflow.Context, assistant api.Assignment) (api.Place, verdict.Finding) {
	var its api.Candidate
	err := workflow.ExecuteActivity(forFetch(ctx, assistant, "Check out the commit on an assistant"), act.Checkout, assistant.Run).Get(ctx, &its)
	if err == nil && len(its.Findings) > 0 {
		return api.Place{}, its.Findings[0]
	}
	do := func(on api.Assignment, summary string, activity any, args ...any) {
		if err == nil {
			err = workflow.ExecuteActivity(onMachine(ctx, on, summary), activity, args...).Get(ctx, nil)
		}
	}
	do(q.assignment, "Admit the assistant", act.AdmitAssistant, assistant.Run, assistant.Peer.Key)
	do(assistant, "Fetch the images from the lead", act.FetchCandidate, assistant.Run)
	do(assistant, "Create the assistant's cluster", act.CreateCluster, assistant.Run)
	do(assistant, "Start the rig on the assistant's node", act.StartRig, assistant.Run)
	do(assistant, "Load the images into the assistant's cluster", act.ImportImages, assistant.Run)
	return q.place(assistant, its), activities.FindingOf(err)
}
