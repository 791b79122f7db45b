//go:build real

package acceptance

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/output/github/githubtest"
	"github.com/shakedown/shakedown/internal/output/telemetry/telemetrytest"
	"github.com/shakedown/shakedown/starter"
	"github.com/shakedown/shakedown/test/harness"
)

const webhookSecret = "loopback-webhook-secret"

// A hook is `shakedown serve`, and GitHub on both sides of it.
type hook struct {
	*harness.Process
	t      *testing.T
	url    string
	github *githubtest.Server
}

func serveHook(t *testing.T, i *harness.Installation, repository string) *hook {
	h := &hook{t: t, github: githubtest.New(t)}
	i.Env = append(i.Env, "TEST_WEBHOOK_SECRET="+webhookSecret, "TEST_GITHUB_TOKEN="+githubtest.Token)
	i.Configure(t, func(s *home.Settings) {
		s.GitHub = home.GitHub{
			WebhookSecret: home.Secret{Env: "TEST_WEBHOOK_SECRET"}, Token: home.Secret{Env: "TEST_GITHUB_TOKEN"}, API: h.github.Config().BaseURL,
			Repositories: []home.Repository{{Name: "acme/relay", URL: repository}}, CancelSuperseded: true,
		}
	})
	h.Process = i.Start(t, "serve", "--listen", "127.0.0.1:0", "--provider", "native")
	h.url = h.Await(`url=(\S+)\n`)[1]
	health, err := http.NewRequestWithContext(t.Context(), http.MethodGet, h.url+"/healthz", nil)
	harness.Must(t, err)
	h.send(health, http.StatusOK)
	return h
}

func (h *hook) send(request *http.Request, want int) {
	h.t.Helper()
	answer, err := http.DefaultClient.Do(request)
	harness.Must(h.t, err)
	if _ = answer.Body.Close(); answer.StatusCode != want {
		h.t.Fatalf("want status %d, got %s", want, answer.Status)
	}
}

func (h *hook) push(branch, before, after string) {
	h.t.Helper()
	body := fmt.Appendf(nil, `{"ref":"refs/heads/%s","before":%q,"after":%q,"repository":{"full_name":"acme/relay"}}`, branch, before, after)
	h.send(githubtest.Request(h.t, h.url, webhookSecret, "push", body), http.StatusAccepted)
}

// awaitStatuses returns the last one's description.
func (h *hook) awaitStatuses(commit string, want ...string) (description string) {
	h.t.Helper()
	var got []string
	harness.Eventually(h.t, "commit statuses", func() error {
		got = nil
		for _, status := range h.github.Statuses() {
			if status.Commit == commit && status.Repository == "acme/relay" {
				got, description = append(got, status.State), status.Description
			}
		}
		if len(got) < len(want) {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
	if !slices.Equal(got, want) {
		h.t.Fatalf("want the statuses %v, got %v: %s", want, got, description)
	}
	return description
}

// settledRuns waits until no workflow is running, and lists the runs.
func settledRuns(t *testing.T, i *harness.Installation) []starter.Listing {
	t.Helper()
	temporal, err := starter.Dial(t.Context(), client.Options{HostPort: i.Stack(t).Address}, slog.New(slog.DiscardHandler))
	harness.Must(t, err)
	defer temporal.Close()
	harness.Eventually(t, "every workflow's end", func() error {
		running, err := temporal.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: `ExecutionStatus = "Running"`})
		if err == nil && running.GetCount() > 0 {
			return fmt.Errorf("%d are running", running.GetCount())
		}
		return err
	})
	return printed[struct{ Runs []starter.Listing }](t, i.Run(t, "status", "--json")).Runs
}

func TestWebhookToStatusInOneTrace(t *testing.T) {
	own.join(t)
	collector := telemetrytest.New(t)
	i := harness.New(t, append(collector.Env(), "OTEL_BSP_SCHEDULE_DELAY=100")...)
	chat := joinChat(t, i, 5*time.Second)
	// The application and the e2e command each repeat the trace that they were handed.
	repo := harness.Relay(t, "store-slow").
		Edit("main.go", `status := "running"`, `status := "running"; w.Header().Set("Trace", r.Header.Get("Traceparent")[3:35])`).
		Edit("shakedown.yaml", "jobs: body.jobs\n    plain: [status]", "jobs: body.jobs\n          trace: headers.trace\n    plain: [status, trace]").
		Edit("shakedown.yaml", "run: sh e2e/api.sh", "run: echo $TRACEPARENT; sh e2e/api.sh").
		Review(i)
	commit := repo.Commit("Charge <b>once</b> & no more")
	h := serveHook(t, i, repo.Serve())

	h.send(githubtest.PushRequest(t, h.url, "another secret", "acme/relay", "forged", commit), http.StatusUnauthorized)
	h.push("main", "", commit)
	h.push("main", "", commit)
	h.awaitStatuses(commit, "pending", "success")
	awaitNews(t, chat, "Qualifies", 1)
	if start := saying(chat, "Started"); len(start) != 1 || !strings.Contains(start[0].Text, "Charge <b>once</b> & no more") || len(saying(chat, "Running")) == 0 {
		t.Errorf("want one start with the subject as text, and updates, got %v", chat.Messages())
	}
	settledRuns(t, i)

	// A late redelivery does nothing. The same commit on another branch gets the answer that it has.
	h.push("main", "", commit)
	h.push("release/1", "", commit)
	h.awaitStatuses(commit, "pending", "success", "success")
	runs := settledRuns(t, i)
	if len(runs) != 1 || runs[0].State != "passed" || len(saying(chat, "Qualifies")) != 1 {
		t.Fatalf("want exactly one run and one end, got %+v and %v", runs, chat.Messages())
	}

	trace := awaitWholeTrace(t, collector, "RunWorkflow:Qualify", "RunWorkflow:Experiment", "RunActivity:InjectFault", "RunActivity:Notify", "fault network")
	i.Run(t, "logs", "--only", "e2e").Exits(0).Says("00-" + trace + "-")
	run := i.Start(t, "status", runs[0].Run, "--json").Exits(0).Evidence()
	if got := run.Scenarios[0].Judgement.Observed["trace"]; !got.Equal(field.String(trace)) {
		t.Errorf("want probes in trace %s, got %v", trace, got)
	}
	harness.Must(t, h.Process.Process.Signal(syscall.SIGTERM))
	h.Exits(0)
}

// awaitWholeTrace waits until the named spans are in one trace, in which every span leads up to one push.
func awaitWholeTrace(t *testing.T, collector *telemetrytest.Receiver, names ...string) (trace string) {
	t.Helper()
	harness.Eventually(t, "one connected trace", func() error {
		spans := collector.Spans()
		for _, name := range names {
			if !slices.ContainsFunc(spans, func(s telemetrytest.Span) bool { return s.Name == name }) {
				return fmt.Errorf("no span %s", name)
			}
		}
		trace = spans[slices.IndexFunc(spans, func(s telemetrytest.Span) bool { return s.Name == names[0] })].TraceID
		for _, span := range spans {
			if span.TraceID != trace && slices.Contains(names, span.Name) {
				t.Fatalf("span %s is in another trace", span.Name)
			}
			hasParent := slices.ContainsFunc(spans, func(s telemetrytest.Span) bool { return s.SpanID == span.ParentID })
			if span.TraceID == trace && !hasParent && span.Name != "push" {
				return fmt.Errorf("span %s has no parent", span.Name)
			}
		}
		return nil
	})
	return trace
}

func TestNewerPushCancelsTheOlder(t *testing.T) {
	own.join(t)
	i := harness.New(t)
	repo := harness.Relay(t, "store-slow").Edit("scenarios/store-slow.yaml", "{wait: done == 3}", "{keep: done <= 3, for: 10m}").Review(i)
	older := repo.Git("rev-parse", "HEAD")
	newer := repo.Edit("shakedown.yaml", "operations:", "operation:").Commit("Break the contract")
	h := serveHook(t, i, repo.Serve())

	h.push("main", "", older)
	run := strings.Fields(h.awaitStatuses(older, "pending"))[1]
	follower := i.Start(t, "status", run, "--wait", "--json")
	follower.Await(`store-slow +fault in force`)
	h.push("main", older, newer)

	if got := h.awaitStatuses(newer, "error"); !strings.Contains(got, "contract is missing or invalid") {
		t.Errorf("want the invalid contract named, got %q", got)
	}
	if got := h.awaitStatuses(older, "pending", "error"); !strings.Contains(got, "cancelled") {
		t.Errorf("want the cancellation named, got %q", got)
	}
	if e := follower.Exits(3).Evidence().Scenarios[0].Experiment; !slices.Equal(states(e.FaultRecord), journal.States()) || e.Restoration == nil {
		t.Errorf("want a proved restoration, got %v and %v", states(e.FaultRecord), e.Restoration)
	}
	settledRuns(t, i)
	h.push("main", "", older)
	h.Await(`redelivered=true`)
}
