package attest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report/reporttest"
	"github.com/shakedown/shakedown/internal/run/store"
)

func TestTheFleetsFailuresCountOnlyForTheirTreeOrBuildAndTheirContract(t *testing.T) {
	s, tree, contract := newStore(t), passed(t).Tree, passed(t).Contract.Digest
	failure := func(run, tree, build, contract string, ended int64) api.Failure {
		attempt := evidence.Attempt{Run: run, Tree: tree, Build: build, Verdict: verdict.Failed, Ended: time.Unix(ended, 0)}
		return api.Failure{Attempt: attempt, Contract: contract}
	}
	s.FleetFailures = func(context.Context) ([]api.Failure, error) {
		return []api.Failure{
			failure("same tree", tree, "", contract, 2), failure("only comments", "u", "b", contract, 1),
			failure("other build", "u", "c", contract, 3), failure("other contract", tree, "b", "d", 4),
		}, nil
	}
	run := recorded(t, s, "green")
	must(t, run.Build().Save("b"))
	signed, err := Signer{}.Sign(t.Context(), run, stages(evidence.CI))
	if got := signed.Attempts; err != nil || len(got) != 2 || got[0].Run != "only comments" || got[1].Run != "same tree" || signed.Outcome.Qualifies {
		t.Errorf("got %+v and %v", got, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// passed is the evidence of a real run, which the release stored.
func passed(t *testing.T) evidence.Run {
	run := (&store.Store{Home: home.Home{Dir: "../../../test/release/testdata/v1/home"}}).Outcome("till-735ccc3-97b543")
	if !run.Outcome.Qualifies {
		t.Fatalf("got %+v", run.Outcome)
	}
	return run
}

// recorded stores a run that has recorded all that it takes to pass.
func recorded(t *testing.T, s *store.Store, id string) *store.Run {
	passing := passed(t)
	must(t, s.Claim(store.Claim{Run: id, Request: api.Request{Project: passing.Project, Commit: passing.Commit, Contract: passing.Contract.Digest}}))
	run, err := s.Lookup(id)
	must(t, err)
	checkout := store.Checkout{Commit: git.Commit{Tree: passing.Tree}, Contract: passing.Contract}
	for _, scenario := range passing.Scenarios {
		checkout.Rules = append(checkout.Rules, scenario.Rules)
		must(t, run.Record(api.ExperimentID{Scenario: scenario.Rules.Name}).Save(scenario.Experiment))
		must(t, run.Record(api.ExperimentID{Scenario: scenario.Rules.Name, Control: true}).Save(scenario.Control))
	}
	must(t, run.Checkout().Save(checkout))
	return run
}

func newStore(t *testing.T) *store.Store { return &store.Store{Home: home.Home{Dir: t.TempDir()}} }

// stages all pass, but for the findings of the one that is named.
func stages(name evidence.StageName, findings ...verdict.Finding) []evidence.Stage {
	all := reporttest.Passing().Stages
	all[slices.IndexFunc(all, func(s evidence.Stage) bool { return s.Name == name })].Findings = findings
	return all
}

func TestARunIsSignedOnceAndLaterRunsListIt(t *testing.T) {
	s := newStore(t)
	_, err := Signer{}.Sign(t.Context(), recorded(t, s, "refused"), stages(evidence.Checkout, verdict.Found(verdict.ContractInvalid, "no")))
	must(t, err)
	red := recorded(t, s, "red")
	for _, told := range [][]evidence.Stage{stages(evidence.CI, verdict.Found(verdict.CIFailed, "red")), stages(evidence.CI)} {
		if signed, err := (Signer{}).Sign(t.Context(), red, told); err != nil || signed.Outcome.Verdict != verdict.Failed {
			t.Errorf("got %+v and %v", signed.Outcome, err)
		}
	}
	green, err := Signer{Version: "v9"}.Sign(t.Context(), recorded(t, s, "green"), stages(evidence.CI))
	if err != nil || green.Outcome.Verdict != verdict.Passed || green.JudgedBy != "v9" {
		t.Errorf("got %+v and %v", green.Outcome, err)
	}
	if a := green.Attempts; len(a) != 1 || a[0].Run != "red" || a[0].Verdict != verdict.Failed {
		t.Errorf("want the failure and not the refusal, got %+v", a)
	}
}

func TestARunWithAMissingRecordDoesNotPass(t *testing.T) {
	run := recorded(t, newStore(t), "partial")
	must(t, os.Remove(string(run.Record(api.ExperimentID{Scenario: "bank-slow"}))))
	if signed, err := (Signer{}).Sign(t.Context(), run, stages(evidence.CI)); err != nil || signed.Outcome.Verdict != verdict.Inconclusive {
		t.Errorf("got %+v and %v", signed.Outcome, err)
	}
}

func TestOnlyAPassWaitsForTheFleet(t *testing.T) {
	s, down := newStore(t), errors.New("no answer")
	s.FleetFailures = func(context.Context) ([]api.Failure, error) { return nil, down }
	var signer Signer
	green := recorded(t, s, "green")
	if _, err := signer.Sign(t.Context(), green, stages(evidence.CI)); !errors.Is(err, down) {
		t.Errorf("got %v", err)
	}
	if _, err := green.Evidence(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("want no evidence, got %v", err)
	}
	_, err := signer.Sign(t.Context(), recorded(t, s, "red"), stages(evidence.CI, verdict.Found(verdict.CIFailed, "red")))
	must(t, err)
}

func TestEvidenceUnderAnotherKeyIsInconclusive(t *testing.T) {
	ours, theirs := newStore(t), newStore(t)
	for _, s := range []*store.Store{ours, theirs} {
		_, err := Signer{}.Sign(t.Context(), recorded(t, s, "green"), stages(evidence.CI))
		must(t, err)
	}
	if got := ours.Outcome("green").Outcome; got.Verdict != verdict.Passed {
		t.Fatalf("got %+v", got)
	}
	must(t, os.Rename(theirs.Home.Path("runs", "green", store.EvidenceFile), ours.Home.Path("runs", "green", store.EvidenceFile)))
	if got := ours.Outcome("green").Outcome; got.Verdict != verdict.Inconclusive {
		t.Errorf("got %+v", got)
	}
}

func TestNamingEveryScenarioIsNoWayAroundAStreak(t *testing.T) {
	run := recorded(t, newStore(t), "named")
	run.Request.Scenarios = passed(t).Contract.Scenarios
	signed, err := Signer{}.Sign(t.Context(), run, stages(evidence.CI))
	if err != nil || !slices.Contains(signed.Outcome.Reasons, "it is partial: it ran only the scenarios that it was asked for") {
		t.Errorf("got %+v and %v", signed.Outcome, err)
	}
}
