//go:build real

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/github/githubtest"
	"github.com/shakedown/shakedown/test/harness"
)

// The contract is unreviewed, so the run is refused before it needs a cluster.
func TestRunSetsTheCommitStatusOnlyWhenAsked(t *testing.T) {
	own.join(t)
	github, i := githubtest.New(t), harness.New(t, "TEST_GITHUB_TOKEN="+githubtest.Token)
	i.Configure(t, func(s *home.Settings) {
		s.GitHub = home.GitHub{Token: home.Secret{Env: "TEST_GITHUB_TOKEN"}, API: github.Config().BaseURL}
	})
	repo := harness.Relay(t, "baseline")
	repo.Commit("Add relay")
	i.Qualify(t, repo).Exits(4)
	commit := repo.Commit("Change nothing")
	i.Qualify(t, repo, "--github", "acme/relay").Exits(4).Finds(verdict.ContractUnreviewed)
	harness.Eventually(t, "the final status", func() error {
		if got := github.Statuses(); len(got) == 0 || got[len(got)-1].State == "pending" {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	for _, status := range github.Statuses() {
		refused := status.State == "error" && strings.HasPrefix(status.Description, "refused")
		if status.Repository != "acme/relay" || status.Commit != commit || status.State != "pending" && !refused {
			t.Errorf("want a refusal of %s, got %+v", commit, status)
		}
	}
}
