package fixloop

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func ran(codes ...verdict.Code) Run {
	var findings verdict.Findings
	for _, code := range codes {
		findings = append(findings, verdict.Finding{Code: code})
	}
	outcome := evidence.Outcome{Verdict: findings.Verdict(), Codes: codes, Qualifies: len(codes) == 0}
	return Run{Ended: true, Result: api.Result{Signed: true, Outcome: outcome}, Verification: Verification{Verified: true}}
}

func TestAfterRun(t *testing.T) {
	with := func(run Run, change func(*Run)) Run {
		change(&run)
		return run
	}
	for name, test := range map[string]struct {
		run  Run
		want Stop
	}{
		"qualifies":                      {ran(), Qualified},
		"nothing is known":               {Run{}, EvidenceRejected},
		"CI failed":                      {ran(verdict.CIFailed), ""},
		"a sick baseline spoils others":  {ran(verdict.ContractViolated, verdict.UnhealthyBeforeFault, verdict.GateNotReached), ""},
		"one scenario passed":            {with(ran(), func(r *Run) { r.Qualifies, r.Scenario = false, "slow" }), ""},
		"baseline only":                  {with(ran(), func(r *Run) { r.Qualifies = false }), CannotQualify},
		"a bad signature on a pass":      {with(ran(), func(r *Run) { r.Verified = false }), EvidenceRejected},
		"a bad signature on a failure":   {with(ran(verdict.CIFailed), func(r *Run) { r.Verified = false }), EvidenceRejected},
		"a pass after a failure":         {with(ran(), func(r *Run) { r.Objections = []string{"an earlier run failed"} }), EvidenceRejected},
		"unhealthy":                      {ran(verdict.UnhealthyBeforeFault), PreflightFailed},
		"a changed target and a failure": {ran(verdict.ContractViolated, verdict.TargetChanged), PreflightFailed},
		"no activation and a failure":    {ran(verdict.ContractViolated, verdict.FaultNotActivated), ActivationFailed},
		"a rollback outranks the rest":   {ran(verdict.ContractViolated, verdict.Cancelled, verdict.RollbackFailed), RollbackFailed},
		"a cancelled failure":            {ran(verdict.ContractViolated, verdict.Cancelled), Cancelled},
		"a gap":                          {ran(verdict.ObservationGap), Inconclusive},
		"unreviewed":                     {ran(verdict.ContractUnreviewed), Refused},
	} {
		if got := AfterRun(test.run); got.Stop != test.want {
			t.Errorf("%s: want %q, got %+v", name, test.want, got)
		}
	}
}

func TestFilesThatFailedAreNotRunAgain(t *testing.T) {
	loop := Result{Attempts: []Attempt{{Runs: []Run{{Verification: Verification{Tree: "a"}}}}, {Number: 1, Change: Change{Commit: "c", Tree: "b"}}}}
	if got := AfterChange(&loop); got.Ends() {
		t.Errorf("new files: %+v", got)
	}
	loop.Current().Tree = "a"
	if got := AfterChange(&loop); got.Stop != NoChange {
		t.Errorf("the first files again: %+v", got)
	}
}

func TestExamineRepeatsAFailedBaselineFirst(t *testing.T) {
	failed := evidence.Judgement{Verdict: verdict.Failed}
	run := evidence.Run{Commit: "c", Scenarios: []evidence.Scenario{
		{Rules: evidence.Rules{Name: "crash", Fault: &evidence.FaultRules{}}, Judgement: failed},
		{Rules: evidence.Rules{Name: "plain"}, Judgement: failed},
	}}
	if got := Verify(run, "c"); !got.Verified || got.Failed != "plain" {
		t.Errorf("got %+v", got)
	}
	if Verify(run, "another").Verified {
		t.Error("another commit's evidence was accepted")
	}
}

func TestUpdatesAreBounded(t *testing.T) {
	day := Request{Timeout: 24 * time.Hour}
	if got := day.UpdateEvery(10 * time.Minute); got != 10*time.Minute {
		t.Errorf("the default was stretched to %s", got)
	}
	if got := day.Timeout / day.UpdateEvery(time.Second); got > maxUpdates {
		t.Errorf("got %d updates", int(got))
	}
}

func TestBriefQuotesABoundedTail(t *testing.T) {
	text := "first\n" + strings.Repeat(strings.Repeat("x", 5000)+"\n", 500) + "Rules\n"
	brief := Brief(Task{Attempt: 1}, 3, Account("evidence", []Log{{Stage: "ci", Text: text}}))
	if strings.Contains(brief, "first") || !strings.HasSuffix(brief, "\n| Rules\n") || len(brief) > 32<<10 {
		t.Errorf("got %d bytes: %.500s", len(brief), brief)
	}
}

func TestStopsAreDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/guides/agents.md")
	if err != nil {
		t.Fatal(err)
	}
	exits := map[verdict.Verdict]int{verdict.Passed: 0, verdict.Failed: 1, verdict.Inconclusive: 3, verdict.Refused: 4}
	for stop, meaning := range meanings {
		if row := fmt.Sprintf("| `%s` | %d |", stop, exits[meaning.verdict]); !strings.Contains(string(page), row) {
			t.Errorf("the page lacks %s", row)
		}
	}
}
