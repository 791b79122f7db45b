package disclosure

import (
	"errors"
	"maps"
	"os"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/story"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/run/store"
)

func TestAnAgentIsToldOnlyWordsThatItsSourceHas(t *testing.T) {
	repo := treetest.New(t, treetest.Files{"main.go": `post("/users/" + name + "/Orders")`})
	treetest.Git(t, repo, "init", "--quiet")
	treetest.Git(t, repo, "add", "--all")
	treetest.Git(t, repo, "commit", "--quiet", "--message", "Take orders")
	s := &store.Store{Home: home.Home{Dir: t.TempDir()}}
	claimErr := s.Claim(store.Claim{Run: "shop-1", Request: api.Request{Repository: repo}})
	run, err := s.Lookup("shop-1")
	if err := errors.Join(claimErr, err); err != nil {
		t.Fatal(err)
	}
	record := traffic.Record{Exchanges: []traffic.Exchange{{Verb: "PUT"}}, Glossary: map[string]string{"#1": "PUT /users/zoë/orders", "#2": "PUT /user"}}
	if err := run.Traffic("slow").Save(record); err != nil {
		t.Fatal(err)
	}

	got := Of(t.Context(), run, evidence.Run{Commit: "HEAD"})
	if want := (story.Quotes{"#1": "PUT /users/…/orders", "#2": "PUT /…"}); !maps.Equal(got.Quotes, want) || got.LastWords != nil {
		t.Errorf("want %q and no logs, got %+v", want, got)
	}
	if err := os.WriteFile(s.Home.SettingsPath(), []byte("agent: {crash_logs: true}"), 0o600); err != nil || Of(t.Context(), run, evidence.Run{Commit: "HEAD"}).LastWords == nil {
		t.Errorf("the operator allowed crash logs, and there are none: %v", err)
	}
}
