package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/output/github"
	"github.com/shakedown/shakedown/internal/output/telegram"
)

// Notify sends a Telegram message. The token stays in the worker's settings, and out of history.
func (a *Activities) Notify(ctx context.Context, update telegram.Update) error {
	settings, err := a.machine.Home.Settings()
	if err != nil {
		return permanent(errors.New("the worker's settings cannot be read"))
	}
	sender, err := telegram.FromSettings(settings.Telegram)
	if err != nil {
		return permanent(err)
	}
	err = sender.Send(ctx, update)
	if wait, throttled := errors.AsType[*telegram.RetryAfterError](err); throttled {
		return retryAfter(err, wait.Delay)
	} else if errors.Is(err, telegram.ErrPermanent) {
		return permanent(err)
	}
	return err
}

// SetCommitStatus takes the final state from the signed evidence itself, so that nothing else can report success.
func (a *Activities) SetCommitStatus(ctx context.Context, in api.CommitStatus) error {
	settings, err := a.machine.Home.Settings()
	if err != nil {
		return permanent(errors.New("the worker's settings cannot be read"))
	}
	token, err := settings.GitHub.Token.Read()
	if err != nil {
		return permanent(err)
	}
	client, err := github.NewClient(github.Config{Token: token, BaseURL: settings.GitHub.API, Context: github.Context(in.Dir)})
	if err != nil {
		return permanent(err)
	}
	status := github.Pending("Run "+in.Run+" is under way", in.Link)
	if in.Ended {
		status = github.Final(a.machine.Outcome(in.Run), judge.Demands{Commit: in.Commit, Dir: in.Dir}, in.Link)
	} else if in.Trouble != "" {
		status = github.Errored(in.Trouble)
	}
	err = client.SetStatus(ctx, in.Repository, in.Commit, status)
	if wait, throttled := errors.AsType[*github.RetryAfterError](err); throttled {
		return retryAfter(err, wait.Delay)
	} else if errors.Is(err, github.ErrPermanent) {
		return permanent(err)
	}
	return err
}

func permanent(err error) error {
	return temporal.NewNonRetryableApplicationError(err.Error(), "permanent", nil)
}

func retryAfter(err error, delay time.Duration) error {
	return temporal.NewApplicationErrorWithOptions(err.Error(), "throttled", temporal.ApplicationErrorOptions{NextRetryDelay: delay})
}
