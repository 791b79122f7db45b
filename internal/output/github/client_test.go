package github_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/github"
	"github.com/shakedown/shakedown/internal/output/github/githubtest"
	"github.com/shakedown/shakedown/internal/output/report/reporttest"
)

func set(t *testing.T, config github.Config, repository string, status github.Status) error {
	t.Helper()
	client, err := github.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	return client.SetStatus(t.Context(), repository, commit, status)
}

func TestOnlyARunThatQualifiesIsASuccess(t *testing.T) {
	const link = "http://localhost/run"
	passing := reporttest.Passing()
	passing.Commit, passing.Dir = commit, "shop"
	final := func(outcome evidence.Outcome) github.Status {
		return github.Final(evidence.Run{Outcome: outcome}, judge.Demands{}, link)
	}
	for _, test := range []struct {
		status      github.Status
		state, says string
	}{
		{github.Pending("running\n"+strings.Repeat("é😀", 200), link), "pending", "running é\ufffd"},
		{github.Final(passing, judge.Demands{Commit: commit, Dir: "shop"}, link), "success", "qualifies"},
		{github.Final(passing, judge.Demands{Commit: commit[:39] + "x"}, link), "error", "it is about commit"},
		{github.Final(passing, judge.Demands{Commit: commit, Dir: "till"}, link), "error", "it is about directory"},
		{github.Final(evidence.Run{ID: "lost"}, judge.Demands{Commit: commit}, link), "error", "run lost left no evidence"},
		{final(evidence.Outcome{Verdict: verdict.Passed, Reasons: []string{"it is a draft"}}), "error", "it is a draft"},
		{final(evidence.Outcome{Verdict: verdict.Failed}), "failure", "failed"},
		{final(evidence.Outcome{Verdict: verdict.Refused}), "error", "refused"},
		{final(evidence.Outcome{Qualifies: true}), "error", "inconclusive"},
	} {
		server := githubtest.New(t)
		if err := set(t, server.Config(), "acme/courier", test.status); err != nil {
			t.Fatal(err)
		}
		got := server.Statuses()[0]
		want := githubtest.Status{
			Repository: "acme/courier", Commit: commit, State: test.state, Context: "shakedown", TargetURL: link, Description: got.Description,
		}
		if got != want || !strings.Contains(got.Description, test.says) {
			t.Errorf("got %+v, want %s saying %q", got, test.state, test.says)
		}
	}
}

func TestErrorsAreToldApartAndHoldNoToken(t *testing.T) {
	for _, test := range []struct {
		status    int
		headers   map[string]string
		permanent bool
		delay     time.Duration
	}{
		{status: 200, permanent: true},
		{status: 401, permanent: true},
		{status: 403, permanent: true},
		{status: 422, permanent: true},
		{status: 502},
		{status: 429, delay: time.Minute},
		{status: 403, headers: map[string]string{"Retry-After": "7"}, delay: 7 * time.Second},
		{status: 403, headers: map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}, delay: time.Second},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for name, value := range test.headers {
				w.Header().Set(name, value)
			}
			http.Error(w, fmt.Sprintf(`{"message":%q}`, r.Header.Get("Authorization")), test.status)
		}))
		err := set(t, github.Config{Token: "hush", BaseURL: server.URL}, "acme/courier", github.Pending("", ""))
		server.Close()
		var delay time.Duration
		if busy, ok := errors.AsType[*github.RetryAfterError](err); ok {
			delay = busy.Delay
		}
		if err == nil || errors.Is(err, github.ErrPermanent) != test.permanent || delay != test.delay || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestRepositoryMustBeAName(t *testing.T) {
	server := githubtest.New(t)
	for _, name := range []string{"acme/..", "acme/x/../courier", "acme/courier?"} {
		err := set(t, server.Config(), name, github.Pending("", ""))
		if !errors.Is(err, github.ErrPermanent) || !strings.Contains(err.Error(), "owner/name") {
			t.Errorf("%s: got %v, want a refusal before any request", name, err)
		}
	}
}

func TestEachDirectoryHasItsOwnContext(t *testing.T) {
	for dir, want := range map[string]string{"": "shakedown", ".": "shakedown", "./services/till/": "shakedown/services/till"} {
		if got := github.Context(dir); got != want {
			t.Errorf("%q: want %s, got %s", dir, want, got)
		}
	}
}
