package runner

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestAReviewedCommitIsAdmittedAndCountsAsAnAttemptAtOnce(t *testing.T) {
	w := newWorld(t)
	run := w.claim(func(r *api.Request) { r.Scenarios, r.Parallel = []string{"baseline"}, 3 })
	candidate, err := run.Commit.Checkout(t.Context())
	must(t, err)
	if len(candidate.Findings) > 0 || len(candidate.Scenarios) != 1 || candidate.Parallel != 3 || candidate.Subject != "Open the till" {
		t.Errorf("got %+v", candidate)
	}
	checkout, err := run.Files.Checkout().Require()
	if err != nil || checkout.Contract.Reviewer != "root" || len(checkout.Contract.Scenarios) != 3 {
		t.Errorf("want the reviewer and the whole contract's scenarios, got %+v and %v", checkout.Contract, err)
	}
	if serial, err := w.Home.Serial("till"); err != nil || serial == 0 || serial != checkout.Contract.Serial {
		t.Errorf("want the serial %d remembered, got %d and %v", checkout.Contract.Serial, serial, err)
	}
	if attempt := w.lastAttempt(); attempt.Run != run.Files.Run || attempt.Verdict != verdict.Inconclusive {
		t.Errorf("got %+v", attempt)
	}
}

func TestAdmission(t *testing.T) {
	shared, onMain := func(w *world) { w.Shared = true }, func(r *api.Request) { r.Branch = "main" }
	reviewedOn := func(branch string) func(*world) {
		return func(w *world) {
			must(w.t, errors.Join(w.Home.RaiseSerial("till", 99), w.Home.RaiseSerial(home.OfBranch("till", branch), 99)))
		}
	}
	for name, tt := range map[string]struct {
		arrange func(*world)
		request func(*api.Request)
		// says is empty for a commit that is admitted.
		says string
	}{
		"a draft on a shared worker":       {shared, draft, "draft_not_allowed"},
		"a draft that is allowed":          {func(w *world) { shared(w); w.configure("allow_drafts: true\n") }, draft, ""},
		"a rehearsal on a shared worker":   {shared, func(r *api.Request) { r.Draft, r.Rehearse = true, true }, ""},
		"a path on another machine":        {shared, func(r *api.Request) { r.Repository += "-absent" }, "source_unreadable"},
		"a branch for a commit":            {nil, func(r *api.Request) { r.Commit = "main" }, "by its full ID"},
		"a directory outside the commit":   {nil, func(r *api.Request) { r.Dir = ".." }, "a directory inside it"},
		"another project":                  {nil, func(r *api.Request) { r.Project = "shop" }, "holds project till"},
		"another contract":                 {nil, func(r *api.Request) { r.Contract = "sha256:0" }, "reads another contract"},
		"a shorter quiet period":           {nil, func(r *api.Request) { r.QuietPeriod = new(time.Second) }, "needs --draft"},
		"an invalid contract":              {func(w *world) { w.addToProject("colour: red") }, draft, "the first in shakedown.yaml"},
		"no trusted reviewer":              {func(w *world) { w.configure("") }, nil, "contract_"},
		"a later review on another branch": {reviewedOn("feature"), onMain, ""},
		"a later review on this branch":    {reviewedOn("main"), onMain, "99"},
		"a later review, and no history": {
			func(w *world) {
				w.claim()
				reviewedOn("feature")(w)
				treetest.Write(w.t, w.repo, treetest.Files{".git/shallow": treetest.Read(w.t, w.repo, ".git/refs/heads/main")})
			}, nil, "99",
		},
		"a protected file changed": {
			func(w *world) { treetest.Write(w.t, w.repo, treetest.Files{"check.sh": "true\n"}) }, nil, "contract_changed",
		},
		"egress that is not allowed": {func(w *world) { w.addToProject(`egress: ["bank.example:443"]`) }, draft, "do not allow egress host 1"},
		"egress with no route": {
			func(w *world) {
				w.addToProject(`egress: ["bank.example:443"]`)
				w.configure("egress: [\"bank.example:443\"]\n")
			}, draft, "no route out",
		},
		"a missing secret": {func(w *world) { w.addToProject("secrets: {bank: {key: {operator: vault}}}") }, draft, "secret_missing"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if tt.arrange != nil {
				tt.arrange(w)
			}
			if tt.request == nil {
				tt.request = func(*api.Request) {}
			}
			candidate, err := w.claim(tt.request).Commit.Checkout(t.Context())
			must(t, err)
			var said string
			for _, finding := range candidate.Findings {
				said += fmt.Sprintln(finding.Code, finding.Sentence())
			}
			if (said == "") != (tt.says == "") || !strings.Contains(said, tt.says) {
				t.Errorf("want %q, got %q", tt.says, said)
			}
			if _, err := os.Stat(w.Home.Path("attempts")); tt.says != "" && err == nil {
				t.Error("a commit that was turned away counts as an attempt")
			}
		})
	}
}

func TestFailedCIIsNotRunAgainAfterARestart(t *testing.T) {
	w := newWorld(t)
	treetest.Write(t, w.repo, treetest.Files{"check.sh": "echo checking\nexit 3\n"})
	run := w.admit(draft)
	for range 2 {
		result, err := run.Commit.CI(t.Context())
		if got := result.Findings.Decisive(); err != nil || got.Code != verdict.CIFailed || got.Got != "exit code 3" {
			t.Fatalf("got %+v and %v", result, err)
		}
		w.start(w.Home)
		run = w.open(run.Files.Run)
	}
	if log := treetest.Read(t, run.Files.Path(), "logs/ci.log"); log != "--- check\nchecking\n" {
		t.Errorf("want one run of the command, got %q", log)
	}
	if attempt := w.lastAttempt(); attempt.Verdict != verdict.Failed {
		t.Errorf("got %+v", attempt)
	}
}
