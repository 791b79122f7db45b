package worker

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	deploymentpb "go.temporal.io/api/deployment/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/run/store"
)

// A fakeTemporal has running workflows, each named after the build that began it.
type fakeTemporal struct {
	client.Client
	running, polling []string
	current          string
	refusal          error
}

// These two workflows have no build: the first release began one, and no worker has begun the other.
const unversioned, unbegun = "unversioned", "unbegun"

func (f *fakeTemporal) DescribeTaskQueue(context.Context, string, enumspb.TaskQueueType) (*workflowservice.DescribeTaskQueueResponse, error) {
	queue := &workflowservice.DescribeTaskQueueResponse{
		VersioningInfo: &taskqueuepb.TaskQueueVersioningInfo{CurrentDeploymentVersion: &deploymentpb.WorkerDeploymentVersion{BuildId: f.current}},
	}
	for _, build := range f.polling {
		queue.Pollers = append(queue.Pollers, &taskqueuepb.PollerInfo{DeploymentOptions: &deploymentpb.WorkerDeploymentOptions{BuildId: build}})
	}
	return queue, nil
}

func (f *fakeTemporal) ListWorkflow(context.Context, *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	page := &workflowservice.ListWorkflowExecutionsResponse{}
	for _, id := range f.running {
		page.Executions = append(page.Executions, &workflowpb.WorkflowExecutionInfo{Execution: &commonpb.WorkflowExecution{WorkflowId: id}})
	}
	return page, nil
}

func (f *fakeTemporal) DescribeWorkflow(_ context.Context, id, _ string) (*client.WorkflowExecutionDescription, error) {
	if !slices.Contains(f.running, id) {
		return nil, serviceerror.NewNotFound(id)
	}
	info := &workflowpb.WorkflowExecutionInfo{Status: enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING}
	if id == unversioned {
		info.AutoResetPoints = &workflowpb.ResetPoints{Points: []*workflowpb.ResetPointInfo{{}}}
	} else if id != unbegun {
		info.VersioningInfo = &workflowpb.WorkflowExecutionVersioningInfo{DeploymentVersion: &deploymentpb.WorkerDeploymentVersion{BuildId: id}}
	}
	return &client.WorkflowExecutionDescription{RawResponse: &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}}, nil
}

func (f *fakeTemporal) TerminateWorkflow(_ context.Context, id, _, _ string, _ ...any) error {
	f.running = slices.DeleteFunc(f.running, func(running string) bool { return running == id })
	return nil
}

func (f *fakeTemporal) WorkerDeploymentClient() client.WorkerDeploymentClient {
	return fakeDeployments{temporal: f}
}

type fakeDeployments struct {
	client.WorkerDeploymentClient
	temporal *fakeTemporal
}

func (d fakeDeployments) GetHandle(string) client.WorkerDeploymentHandle {
	return fakeHandle{temporal: d.temporal}
}

type fakeHandle struct {
	client.WorkerDeploymentHandle
	temporal *fakeTemporal
}

func (h fakeHandle) SetCurrentVersion(_ context.Context, o client.WorkerDeploymentSetCurrentVersionOptions) (client.WorkerDeploymentSetCurrentVersionResponse, error) {
	if h.temporal.refusal == nil {
		h.temporal.current = o.BuildID
	}
	return client.WorkerDeploymentSetCurrentVersionResponse{}, h.temporal.refusal
}

// start begins a worker of the build "new", on a machine that holds some runs.
func (f *fakeTemporal) start(t *testing.T, grace time.Duration, held ...string) *rollout {
	t.Helper()
	var claims []store.Claim
	for _, id := range held {
		claims = append(claims, store.Claim{WorkflowID: id})
	}
	r := &rollout{temporal: f, build: "new", grace: grace, absentSince: map[string]time.Time{}}
	if err := r.begin(t.Context(), claims); err != nil {
		t.Fatal(err)
	}
	return r
}

// after reconciles at a later time, and checks the current build and the workflows that still run.
func (f *fakeTemporal) after(t *testing.T, r *rollout, d time.Duration, current string, running ...string) {
	t.Helper()
	if err := r.reconcile(t.Context(), time.Now().Add(d)); !errors.Is(err, f.refusal) {
		t.Fatal(err)
	}
	if f.current != current || !slices.Equal(f.running, running) {
		t.Errorf("after %s: want %s current and %v running, got %s and %v", d, current, running, f.current, f.running)
	}
}

func TestALocalWorkerEndsEveryOtherBuildsWorkflowsBeforeItTakesWork(t *testing.T) {
	f := &fakeTemporal{current: "old", running: []string{"old", "new", unversioned, unbegun}}
	r := f.start(t, 0)
	if want := []string{"new", unbegun}; !slices.Equal(f.running, want) {
		t.Errorf("want %v running, got %v", want, f.running)
	}
	f.after(t, r, 0, "new", "new", unbegun)
}

func TestAnotherBuildKeepsItsWorkflowsUntilItHasHadNoWorkerForTheGrace(t *testing.T) {
	f := &fakeTemporal{current: "old", running: []string{"old", unversioned}, polling: []string{"old", ""}}
	r := f.start(t, time.Minute)
	f.after(t, r, time.Hour, "new", "old")
	f.polling = nil
	f.after(t, r, 2*time.Hour, "new", "old")
	f.polling = []string{"old"}
	f.after(t, r, 3*time.Hour, "new", "old")
	f.polling = nil
	f.after(t, r, 4*time.Hour, "new", "old")
	f.after(t, r, 4*time.Hour+time.Minute, "new")
}

func TestAnUpgradedMachineEndsItsOwnRunsAtOnce(t *testing.T) {
	f := &fakeTemporal{current: "old", running: []string{"old"}, polling: []string{"old"}}
	f.after(t, f.start(t, time.Minute, "old"), 0, "new")
}

func TestAWorkerThatResumesRunsBecomesCurrentOnlyOnceTheCurrentBuildIsGone(t *testing.T) {
	f := &fakeTemporal{current: "newer", running: []string{"new"}, polling: []string{"newer"}}
	r := f.start(t, time.Minute, "new")
	f.after(t, r, 0, "newer", "new")
	f.polling = nil
	f.after(t, r, time.Hour, "newer", "new")
	f.after(t, r, 2*time.Hour, "new", "new")
}

func TestAWorkerPromotesItsBuildOnceAndRetriesUntilThen(t *testing.T) {
	f := &fakeTemporal{current: "old", polling: []string{"old", "newer"}, refusal: errors.New("busy")}
	r := f.start(t, time.Minute)
	f.after(t, r, 0, "old")
	f.refusal = nil
	f.after(t, r, 0, "new")
	f.current = "newer"
	f.after(t, r, time.Hour, "newer")
}
