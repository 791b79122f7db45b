// Package doctor checks whether this machine can qualify a commit, and suggests remedies. It downloads and writes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/host/home"
)

// A State is the severity of a check's result.
type State string

const (
	// OK needs nothing done.
	OK State = "ok"
	// Warning lets a run go ahead, with less than the machine could offer.
	Warning State = "warning"
	// Problem would stop a run.
	Problem State = "problem"
)

// A Check is the result of examining one requirement.
type Check struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// A Report holds the results of all checks.
type Report struct {
	// Ready is true when no check found a problem.
	Ready bool `json:"ready"`
	// Provider is empty when no cluster can be made.
	Provider string  `json:"provider"`
	Checks   []Check `json:"checks"`
}

// A Request says what to examine.
type Request struct {
	Home home.Home
	// Provider is the value of --provider.
	Provider string
	// Temporal connects to the shared Temporal and returns its name. It is nil if the machine runs its own.
	Temporal func(context.Context) (string, error)
	// Notify sends a test message to the Telegram chat.
	Notify bool
}

// Examine makes every check, whatever the earlier ones found.
func Examine(ctx context.Context, r Request) Report {
	provider, checks := r.cluster(ctx)
	settings, err := r.Home.Settings()
	checks = slices.Concat(checks, r.programs(provider), []Check{r.temporal(ctx), ports()}, r.disks(), r.kernel(provider), []Check{r.signingKey()})
	if err != nil {
		// What the settings would have said is unknown, so the checks that read them are left out.
		checks = append(checks, problem("settings", err.Error(), "mend that file; no command runs until then"))
	} else {
		checks = append(checks, r.settings(settings)...)
		checks = append(checks, r.reviewers(settings.Reviewers), isolation(ctx, settings.Sandbox), r.telegram(ctx, settings.Telegram))
	}
	return Report{Ready: !slices.ContainsFunc(checks, func(c Check) bool { return c.State == Problem }), Provider: provider, Checks: checks}
}

func ok(name, format string, args ...any) Check {
	return Check{Name: name, State: OK, Detail: fmt.Sprintf(format, args...)}
}

func warning(name, detail, remedy string) Check { return Check{name, Warning, detail, remedy} }

func problem(name, detail, remedy string) Check { return Check{name, Problem, detail, remedy} }
