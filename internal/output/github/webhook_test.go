package github_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/output/github"
	"github.com/shakedown/shakedown/internal/output/github/githubtest"
)

const (
	// The secret of the example in GitHub's documentation.
	secret = "It's a Secret to Everybody"
	commit = "3f9c2ab17d0e5544aa0c1b2d3e4f5a6b7c8d9e0f"
)

var listed = []github.Repository{{Name: "acme/courier", CloneURL: "/srv/courier.git", Branches: []string{"main", "release/*"}}}

func deliver(t *testing.T, request *http.Request, failure error) (*httptest.ResponseRecorder, []github.Push) {
	t.Helper()
	var pushes []github.Push
	handler, err := github.NewWebhook(secret, listed, func(_ context.Context, push github.Push) error {
		pushes = append(pushes, push)
		return failure
	})
	if err != nil {
		t.Fatal(err)
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, request)
	return answer, pushes
}

func payload(ref string) string {
	return fmt.Sprintf(`{"ref":%q,"after":%q,"repository":{"full_name":"acme/courier"}}`, ref, commit)
}

func with(request *http.Request, header, value string) *http.Request {
	request.Header.Set(header, value)
	return request
}

func TestPushIsHandedOnWithTheOperatorsCloneURL(t *testing.T) {
	form := url.Values{"payload": {payload("refs/heads/release/2")}}.Encode()
	want := []github.Push{{Repository: "acme/courier", CloneURL: "/srv/courier.git", Branch: "release/2", Commit: commit, Delivery: "d-1"}}
	for _, request := range []*http.Request{
		githubtest.PushRequest(t, "/", secret, "Acme/Courier", "release/2", commit),
		with(githubtest.Request(t, "/", secret, "push", []byte(form)), "Content-Type", "application/x-www-form-urlencoded"),
	} {
		answer, got := deliver(t, with(request, "X-GitHub-Delivery", "d-1"), nil)
		if answer.Code != http.StatusAccepted || !slices.Equal(got, want) {
			t.Errorf("got %d and %v, want 202 and %v", answer.Code, got, want)
		}
	}
}

func TestDeliveriesThatStartNothing(t *testing.T) {
	const signature = "X-Hub-Signature-256"
	event := func(name, body string) *http.Request { return githubtest.Request(t, "/", secret, name, []byte(body)) }
	push := func(repository, branch, commit string) *http.Request {
		return githubtest.PushRequest(t, "/", secret, repository, branch, commit)
	}
	good := func() *http.Request { return push("acme/courier", "main", commit) }
	for name, test := range map[string]struct {
		request *http.Request
		status  int
		says    string
	}{
		"documented signature": {with(event("ping", "Hello, World!"), signature,
			"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"), 200, "pong"},
		"unsigned":         {with(good(), signature, ""), 401, "not signed"},
		"empty signature":  {with(good(), signature, "sha256="), 401, "does not match"},
		"another body's":   {with(good(), signature, event("push", "{}").Header.Get(signature)), 401, "does not match"},
		"another secret":   {githubtest.PushRequest(t, "/", "other", "acme/courier", "main", commit), 401, "does not match"},
		"unlisted":         {push("acme/other", "main", commit), 403, "repository"},
		"other branch":     {push("acme/courier", "topic", commit), 200, "branch"},
		"deletion":         {push("acme/courier", "main", strings.Repeat("0", 40)), 200, "deleted"},
		"tag":              {event("push", payload("refs/tags/main")), 200, "not a branch"},
		"other event":      {event("issues", payload("refs/heads/main")), 200, "not a push"},
		"not a hash":       {push("acme/courier", "main", "--help"), 400, "full hash"},
		"not JSON":         {event("push", "{"), 400, "not a push"},
		"too large":        {event("push", strings.Repeat(" ", 25<<20+1)), 413, "larger"},
		"a browser's call": {httptest.NewRequest(http.MethodGet, "/", nil), 405, "POST"},
	} {
		answer, pushes := deliver(t, test.request, nil)
		if answer.Code != test.status || !strings.Contains(answer.Body.String(), test.says) || len(pushes) > 0 {
			t.Errorf("%s: got %d %q and %v, want %d %q and no push", name, answer.Code, answer.Body, pushes, test.status, test.says)
		}
	}
}

func TestLostPushShowsAsAFailedDelivery(t *testing.T) {
	answer, _ := deliver(t, githubtest.PushRequest(t, "/", secret, "acme/courier", "main", commit), errors.New("inner detail"))
	if answer.Code != http.StatusServiceUnavailable || strings.Contains(answer.Body.String(), "inner detail") {
		t.Errorf("got %d %q, want 503 without the cause", answer.Code, answer.Body)
	}
}

func TestBadWebhookSettings(t *testing.T) {
	if _, err := github.NewWebhook("", listed, nil); err == nil {
		t.Error("an empty secret was accepted")
	}
	for want, repositories := range map[string][]github.Repository{
		"no repository":  nil,
		"owner/name":     {{Name: "courier", CloneURL: "x"}},
		"clone URL":      {{Name: "a/b"}},
		"branch pattern": {{Name: "a/b", CloneURL: "x", Branches: []string{"["}}},
		"twice":          {{Name: "a/b", CloneURL: "x"}, {Name: "A/b", CloneURL: "y"}},
	} {
		if _, err := github.NewWebhook(secret, repositories, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
