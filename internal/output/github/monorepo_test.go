package github_test

import (
	"context"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/output/github"
	"github.com/shakedown/shakedown/internal/output/github/githubtest"
)

func TestAPushReachesEachProjectThatFollowsItsBranch(t *testing.T) {
	var dirs []string
	handler, err := github.NewWebhook(secret, []github.Repository{
		{Name: "acme/all", CloneURL: "x", Dir: "shop"},
		{Name: "acme/all", CloneURL: "x", Dir: "lab", Branches: []string{"trial"}},
		{Name: "acme/all", CloneURL: "x", Dir: "till"},
	}, func(_ context.Context, push github.Push) error {
		dirs = append(dirs, push.Dir)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	handler.ServeHTTP(httptest.NewRecorder(), githubtest.PushRequest(t, "/", secret, "acme/all", "main", commit))
	if !slices.Equal(dirs, []string{"shop", "till"}) {
		t.Errorf("got %q", dirs)
	}
}
