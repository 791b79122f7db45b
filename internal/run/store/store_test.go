package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func claimed(t *testing.T) *Run {
	s := &Store{Home: home.Home{Dir: t.TempDir()}}
	claimErr := s.Claim(Claim{Run: "shop-1"})
	run, err := s.Lookup("shop-1")
	if err := errors.Join(claimErr, err); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestARunIDCannotLeadOutOfTheStore(t *testing.T) {
	s := claimed(t).Store
	for _, id := range []string{"", "..", "../runs/shop-1", "shop-1/.", ".hidden"} {
		_, err := s.Lookup(id)
		if !errors.Is(err, ErrNoSuchRun) || !errors.Is(s.Claim(Claim{Run: id}), ErrNoSuchRun) {
			t.Errorf("%q is accepted", id)
		}
	}
}

func TestAStageSavesAFindingButNoErrorAndNothingAfterACancellation(t *testing.T) {
	run := claimed(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	outage := errors.New("no answer")
	for i, attempt := range []struct {
		ctx            context.Context
		gives, wantErr error
		want           []verdict.Code
	}{
		{t.Context(), outage, outage, nil},
		{cancelled, verdict.Found(verdict.E2EFailed, "killed"), context.Canceled, nil},
		{t.Context(), verdict.Found(verdict.CIFailed, "red"), nil, []verdict.Code{verdict.CIFailed}},
		{t.Context(), nil, nil, []verdict.Code{verdict.CIFailed}},
	} {
		result, err := run.Stage(attempt.ctx, evidence.CI, func() (api.StageResult, error) { return api.StageResult{}, attempt.gives })
		if !errors.Is(err, attempt.wantErr) || !slices.Equal(result.Findings.Codes(), attempt.want) {
			t.Errorf("attempt %d: got %v and %v", i+1, result.Findings, err)
		}
	}
}

func TestOverlappingAttemptsDoTheWorkOnce(t *testing.T) {
	file := File[int32](filepath.Join(t.TempDir(), "count.json"))
	var calls atomic.Int32
	var attempts sync.WaitGroup
	for range 8 {
		attempts.Go(func() {
			if got, err := file.Once(func() (int32, error) { return calls.Add(1), nil }); got != 1 || err != nil {
				t.Errorf("got %d and %v", got, err)
			}
		})
	}
	attempts.Wait()
}

func TestTruncatingFindingsKeepsTheVerdict(t *testing.T) {
	findings := append(slices.Repeat(verdict.Findings{verdict.Found(verdict.HarnessError, "slow")}, 40), verdict.Found(verdict.CIFailed, "red"))
	if got := truncate(findings); len(got) != 31 || got.Verdict() != verdict.Failed {
		t.Errorf("got %d findings, which are %s", len(got), got.Verdict())
	}
}

func TestAnAttemptReadsTheCheckoutOnce(t *testing.T) {
	run, passed := claimed(t), api.ExperimentResult{Verdict: verdict.Passed}
	var checkout Checkout
	checkout.Commit.Tree = "tree"
	if err := errors.Join(
		run.Checkout().Save(checkout),
		run.RecordExperiment(api.ExperimentID{Scenario: "first"}, passed),
		os.WriteFile(string(run.Checkout()), []byte("unreadable"), 0o600),
		run.RecordExperiment(api.ExperimentID{Scenario: "second"}, passed),
	); err != nil {
		t.Fatal(err)
	}
	noted, err := File[attempt](run.Store.Home.Path("attempts", run.contract(), run.Run+".json")).Require()
	if err != nil || noted.Tree != "tree" || len(noted.Experiments) != 2 {
		t.Errorf("got %+v and %v", noted, err)
	}
}
