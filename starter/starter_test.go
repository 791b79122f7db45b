package starter

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/mock"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/mocks"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/github/githubtest"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

const anything = mock.Anything

var (
	shop   = api.Request{Project: "shop", Commit: strings.Repeat("a", 40)}
	handle = Handle{WorkflowID: "shop/a", Execution: "first"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mocked is a starter on an empty machine, with a shared Temporal that must get every call that it expects.
func mocked(t *testing.T) (*Starter, *mocks.Client) {
	machine, err := store.Open(home.Home{Dir: t.TempDir()})
	must(t, err)
	server := mocks.NewClient(t)
	return &Starter{machine: machine, temporal: server}, server
}

// endingIn is a workflow whose result is each of these errors in turn.
func endingIn(errs ...error) *mocks.WorkflowRun {
	run := &mocks.WorkflowRun{}
	run.On("GetID").Return(handle.WorkflowID).On("GetRunID").Return(handle.Execution)
	for _, err := range errs {
		run.On("Get", anything, anything).Return(err).Once()
	}
	return run
}

func terminatedFor(reason string) *mocks.HistoryEventIterator {
	events := &mocks.HistoryEventIterator{}
	attributes := &historypb.HistoryEvent_WorkflowExecutionTerminatedEventAttributes{
		WorkflowExecutionTerminatedEventAttributes: &historypb.WorkflowExecutionTerminatedEventAttributes{Reason: reason},
	}
	events.On("HasNext").Return(true).On("Next").Return(&historypb.HistoryEvent{Attributes: attributes}, nil)
	return events
}

func listed(t *testing.T, id string, status enumspb.WorkflowExecutionStatus, state string) *workflowpb.WorkflowExecutionInfo {
	memo := &commonpb.Memo{Fields: map[string]*commonpb.Payload{}}
	for key, value := range map[string]string{api.ProjectKey: shop.Project, api.CommitKey: shop.Commit, api.VerdictKey: state} {
		payload, err := converter.GetDefaultDataConverter().ToPayload(value)
		must(t, err)
		memo.Fields[key] = payload
	}
	return &workflowpb.WorkflowExecutionInfo{Execution: &commonpb.WorkflowExecution{WorkflowId: id, RunId: id}, Status: status, Memo: memo}
}

func TestTheStarterLinksNoneOfTheWorker(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	for _, banned := range []string{"activities\n", "workflows\n", "worker\n", "internal/cluster", "internal/candidate/image", "internal/run/runner"} {
		if strings.Contains(string(packages), "/shakedown/"+banned) {
			t.Errorf("it links %s", banned)
		}
	}
}

func TestStartAttachesToTheSameRunInProgress(t *testing.T) {
	s, server := mocked(t)
	server.On("ExecuteWorkflow", anything, mock.MatchedBy(func(o client.StartWorkflowOptions) bool {
		return o.ID == shop.WorkflowID() && o.TaskQueue == api.TaskQueue && o.WorkflowIDConflictPolicy == enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING
	}), "Qualify", shop).Return(endingIn(), nil)
	if got, err := s.Start(t.Context(), shop); err != nil || got != handle {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestFollowOutlastsABrokenConnectionAndReadsAFailedRunsResult(t *testing.T) {
	s, server := mocked(t)
	failed := api.Unsigned(verdict.Found(verdict.CIFailed, "red"))
	run := endingIn(serviceerror.NewUnavailable("away"), temporal.NewNonRetryableApplicationError("red", "failed", nil, failed))
	server.On("GetWorkflow", anything, handle.WorkflowID, handle.Execution).Return(run)
	events := []api.Event{{State: "one"}, {State: "two"}}
	for _, since := range []int{0, 2} {
		status, err := converter.GetDefaultDataConverter().ToPayloads(api.Status{Run: "shop-1", Events: events[since:]})
		must(t, err)
		server.On("QueryWorkflow", anything, anything, anything, api.StatusQuery, since).Return(client.NewValue(status), nil).Maybe()
	}
	var shown []api.Event
	got, err := s.Follow(t.Context(), handle, func(status api.Status) { shown = append(shown, status.Events...) }, func(string) {})
	if err != nil || got.Verdict != verdict.Failed || !slices.Equal(shown, events) {
		t.Errorf("got %+v and %v, and showed %+v", got, err, shown)
	}
}

func TestARunWhoseVersionIsGoneIsInconclusive(t *testing.T) {
	s, server := mocked(t)
	server.On("GetWorkflow", anything, anything, anything).Return(endingIn(&temporal.TerminatedError{}))
	server.On("GetWorkflowHistory", anything, anything, anything, anything, anything).Return(terminatedFor(execution.VersionGone))
	got, err := s.Result(t.Context(), Listing{Handle: handle})
	if err != nil || got.Verdict != verdict.Inconclusive || got.Signed || !strings.Contains(got.Headline, "shakedown recover") {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestListShowsHowEachRunEndedAndThoseThatTemporalForgot(t *testing.T) {
	s, server := mocked(t)
	must(t, s.machine.Claim(store.Claim{Run: "forgotten", WorkflowID: "forgotten"}))
	server.On("ListWorkflow", anything, anything).Return(&workflowservice.ListWorkflowExecutionsResponse{
		NextPageToken: []byte("more"),
		Executions: []*workflowpb.WorkflowExecutionInfo{
			listed(t, "busy", enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, "running"), listed(t, "red", enumspb.WORKFLOW_EXECUTION_STATUS_FAILED, "failed"),
		},
	}, nil).Once()
	server.On("ListWorkflow", anything, anything).Return(&workflowservice.ListWorkflowExecutionsResponse{Executions: []*workflowpb.WorkflowExecutionInfo{
		listed(t, "old", enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, "running"), listed(t, "killed", enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, "running"),
	}}, nil).Once()
	server.On("GetWorkflowHistory", anything, "old", anything, anything, anything).Return(terminatedFor(execution.VersionGone))
	server.On("GetWorkflowHistory", anything, "killed", anything, anything, anything).Return(terminatedFor("by hand"))
	listings, err := s.List(t.Context(), 50)
	must(t, err)
	var got []string
	for _, l := range listings {
		got = append(got, l.WorkflowID+" "+l.State)
	}
	if want := []string{"busy running", "red failed", "old inconclusive", "killed terminated", "forgotten inconclusive"}; !slices.Equal(got, want) {
		t.Errorf("want %v, got %v", want, got)
	}
}

func TestALoopIsStartedAgainOnlyOnceItsEndIsAcknowledged(t *testing.T) {
	s, server := mocked(t)
	server.On("ExecuteWorkflow", anything, anything, "Improve", anything).Return(endingIn(), nil)
	ended := &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: listed(t, "loop", enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED, "")}
	server.On("DescribeWorkflow", anything, handle.WorkflowID, handle.Execution).Return(&client.WorkflowExecutionDescription{RawResponse: ended}, nil)
	start := func(wantStarts int) func() {
		_, acknowledge, err := s.StartLoop(t.Context(), fixloop.Request{First: shop})
		must(t, err)
		server.AssertNumberOfCalls(t, "ExecuteWorkflow", wantStarts)
		return acknowledge
	}
	start(1)
	start(1)()
	start(2)
}

func TestEvidenceFromAnotherMachineIsJoinedFromItsChunks(t *testing.T) {
	s, server := mocked(t)
	for offset, chunk := range map[int]api.Chunk{0: {Data: []byte("env")}, 3: {Data: []byte("elope"), Last: true, PublicKey: []byte("key")}} {
		run := &mocks.WorkflowRun{}
		run.On("Get", anything, anything).Return(func(_ context.Context, into any) error {
			*into.(*api.Chunk) = chunk
			return nil
		})
		server.On("ExecuteWorkflow", anything, anything, "FetchEvidence", api.FetchInput{Run: "shop-1", Machine: "other", Offset: offset}).Return(run, nil)
	}
	got, err := s.Evidence(t.Context(), api.Result{Run: "shop-1", Machine: "other"})
	if err != nil || string(got.Envelope) != "envelope" || string(got.PublicKey) != "key" {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestAPushIsAcceptedOnlyOnceTemporalHasIt(t *testing.T) {
	const secret = "loopback-webhook-secret"
	t.Setenv("TEST_WEBHOOK_SECRET", secret)
	for answer, accepted := range map[error]bool{
		nil: true, serviceerror.NewWorkflowExecutionAlreadyStarted("", "", ""): true, errors.New("away"): false,
	} {
		s, server := mocked(t)
		server.On("ExecuteWorkflow", anything, anything, "Push", mock.MatchedBy(func(in api.PushInput) bool {
			return in.Request.Repository == "/srv/shop" && in.Request.Commit == shop.Commit && in.Request.GitHub == "acme/shop"
		})).Return(endingIn(), answer)
		handler, err := s.Webhook(home.GitHub{
			WebhookSecret: home.Secret{Env: "TEST_WEBHOOK_SECRET"}, Repositories: []home.Repository{{Name: "acme/shop", URL: "/srv/shop"}},
		}, "")
		must(t, err)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, githubtest.PushRequest(t, "http://127.0.0.1/", secret, "acme/shop", "main", shop.Commit))
		if (response.Code == http.StatusAccepted) != accepted {
			t.Errorf("Temporal answered %v, and the webhook %d", answer, response.Code)
		}
	}
}
