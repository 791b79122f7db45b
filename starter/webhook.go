package starter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/output/github"
	"github.com/shakedown/shakedown/internal/output/telemetry"
)

// Webhook accepts GitHub's deliveries at any path, and answers a health check at /healthz.
func (s *Starter) Webhook(settings home.GitHub, provider string) (http.Handler, error) {
	secret, err := settings.WebhookSecret.Read()
	if err != nil {
		return nil, fmt.Errorf("read github.webhook_secret: %w", err)
	}
	var repositories []github.Repository
	for _, r := range settings.Repositories {
		repositories = append(repositories, github.Repository{Name: r.Name, CloneURL: r.URL, Dir: r.Dir, Branches: r.Branches})
	}
	deliveries, err := github.NewWebhook(secret, repositories, func(ctx context.Context, push github.Push) error {
		in := api.PushInput{Request: api.Request{
			Repository: push.CloneURL, Dir: push.Dir, Commit: push.Commit, GitHub: push.Repository, Branch: push.Branch, Provider: provider,
		}}
		if settings.CancelSuperseded {
			in.Supersedes = push.Before
		}
		return s.accept(ctx, in)
	})
	if err != nil {
		return nil, fmt.Errorf("github.repositories: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("/", deliveries)
	routes.HandleFunc("GET /healthz", s.health)
	return routes, nil
}

// accept returns once Temporal has the push, which from then on survives this process.
func (s *Starter) accept(ctx context.Context, in api.PushInput) error {
	ctx, span := telemetry.Tracer().Start(ctx, "push")
	defer span.End()
	if err := s.ensureStack(ctx); err != nil {
		return err
	}
	_, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: in.WorkflowID(), TaskQueue: api.TaskQueue, StaticSummary: fmt.Sprintf("Push of %.7s to %s", in.Request.Commit, in.Request.GitHub),
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY, WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, api.PushWorkflow, in)
	_, redelivered := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
	if err != nil && !redelivered {
		return fmt.Errorf("start the workflow: %w", err)
	}
	slog.InfoContext(ctx, "accepted a push", "workflow", in.WorkflowID(), "redelivered", redelivered)
	return nil
}

// health reports whether a push would be accepted now.
func (s *Starter) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
	defer cancel()
	err := s.ensureStack(ctx)
	if err == nil {
		_, err = s.temporal.CheckHealth(ctx, nil)
	}
	if err != nil {
		http.Error(w, "Temporal does not answer", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
