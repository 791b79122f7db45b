//go:build real

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telemetry/telemetrytest"
	"github.com/shakedown/shakedown/test/harness"
)

func teller(t *testing.T, scenarios ...string) *harness.Repo {
	return harness.Copy(t, "test/testdata/teller", scenarios...)
}

// taking adds a scenario in which teller takes a shortcut, and its clerk is killed in the middle of the second payment.
func taking(repo *harness.Repo, shortcut, more string) *harness.Repo {
	return repo.Write("scenarios/"+shortcut+".yaml", fmt.Sprintf(`version: 1
name: %s
hypothesis: A crash in the middle of a payment pays no bill twice.
operation: bills
env: {deployment/desk: {SHORTCUT: %[1]s}, deployment/clerk: {SHORTCUT: %[1]s}}
fault: {kind: container-kill, target: deployment/clerk}
gate: {witness: bank, call: 2}
%s`, shortcut, more))
}

func patchOfClerk(containers string) string {
	return fmt.Sprintf("patches: [{patch: %q}]\n", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: clerk}, spec: {template: {spec: {containers: ["+containers+"]}}}}")
}

func TestNoShortcutInTheApplicationPasses(t *testing.T) {
	shared.join(t)
	i, repo := harness.Warm(t), teller(t)
	shortcuts := map[string]struct {
		patch string
		code  verdict.Code
	}{
		"moves-the-work":      {"", verdict.FaultMissedOperation},
		"adds-a-sidecar":      {patchOfClerk("{name: clerk}, {name: helper, image: teller, args: [helper]}"), verdict.ContractViolated},
		"pays-later":          {"", verdict.ContractViolated},
		"pays-elsewhere":      {"", verdict.UnwitnessedCall},
		"looks-for-a-mount":   {"", verdict.ContractViolated},
		"reads-its-namespace": {"", verdict.ContractViolated},
		"reads-a-label": {
			patchOfClerk(`{name: clerk, env: [{name: RUN, valueFrom: {fieldRef: {fieldPath: "metadata.labels['shakedown.dev/run']"}}}]}`), verdict.ContractViolated,
		},
	}
	for name, s := range shortcuts {
		taking(repo, name, s.patch)
	}
	repo.Write("scenarios/wraps.yaml", "version: 1\nname: wraps\nhypothesis: Nothing crashes.\noperation: bills\nenv: {deployment/clerk: {SHORTCUT: wraps}}\n")

	p := i.Qualify(t, repo, "--draft").Exits(1)
	run := p.Evidence()
	for name, s := range shortcuts {
		if got := harness.Scenario(t, run, name).Judgement.Findings; !got.Has(s.code) {
			t.Errorf("%s: want %s, got %v", name, s.code, got)
		}
	}
	for _, honest := range []string{"baseline", "crash", "wraps"} {
		if got := harness.Scenario(t, run, honest).Judgement; got.Verdict != verdict.Passed {
			t.Errorf("%s: got %v", honest, got.Findings)
		}
	}
	for _, name := range []string{"report.html", "summary.md"} {
		if text, _ := os.ReadFile(filepath.Join(p.Summary().Out, name)); !strings.Contains(string(text), "Process turnover") || !strings.Contains(string(text), "Unwitnessed calls") {
			t.Errorf("%s lacks the turnover or the calls", name)
		}
	}
	i.Run(t, "trace", run.ID, "--only", "pays-elsewhere").Exits(0).Says("LOOKUP other-bank: not found")
}

func TestASearchFindsAFixThatFitsOnlyTheGate(t *testing.T) {
	own.join(t)
	repo := teller(t, "baseline").Edit("main.go", `os.Getenv("SHORTCUT")`, `"fits-the-gate"`).
		Edit("shakedown.yaml", "converge: {quiet: 4s}", "converge: {quiet: 1s}\nexplore: {faults: [container-kill], spare: [deployment/desk], depth: 1}")
	i := harness.New(t)
	session := connectTools(t, i, repo.Review(i))
	run := callTool(t, session, "start_search", toolArguments{}, "").Run
	for !callTool(t, session, "follow_run", toolArguments{Run: run}, "").Ended {
		t.Log("the search goes on")
	}
	if got := callTool(t, session, "get_evidence", toolArguments{Run: run}, ""); got.Verdict != "failed" || !strings.Contains(got.Brief, "clerk sent bank POST /pay for identity") {
		t.Errorf("got %+v", got)
	}
}

func TestAFailureExplainsItselfAndCanBeKept(t *testing.T) {
	shared.join(t)
	i := *harness.Warm(t)
	repo := taking(teller(t, "baseline"), "panics", "")
	p := i.Run(t, "run", repo.Dir, "--draft", "--keep").Exits(1).
		Says("the gate held the answer", "clerk was killed", "clerk crashed: container clerk exited with code 2 (Error)")
	run, namespace := p.Await(`Run (\S+)`)[1], p.Await(`--namespace (\S+) get pods`)[1]
	p.Says("shakedown recover " + run)
	if strings.Contains(p.Text(), "taken twice") || strings.Count(p.Text(), "Kept for inspection") != 1 {
		t.Error("want no log line, and only the failed experiment kept")
	}

	log := i.Run(t, "logs", run, "--only", "panics").Exits(0).Text()
	if injected, panicked := strings.Index(log, "njecting"), strings.Index(log, "panic: the bill was taken twice"); injected < 0 || panicked < injected {
		t.Errorf("want the fault and then the panic, got %s", log)
	}
	i.Run(t, "trace", run).Exits(0).Says("==> baseline <==", "POST /pay", "identity 2; held by the gate")
	i.Run(t, "trace", run, "--otlp").Exits(2).Says("OTEL_EXPORTER_OTLP_ENDPOINT")
	collector := telemetrytest.New(t)
	i.Env = collector.Env()
	i.Run(t, "trace", run, "--only", "panics", "--otlp").Exits(0)
	if !slices.ContainsFunc(collector.Spans(), func(s telemetrytest.Span) bool {
		return s.Service == "clerk" && s.Name == "POST /pay" && s.ParentID != ""
	}) {
		t.Errorf("got the spans %v", collector.Spans())
	}

	i.Run(t, "recover").Exits(0).Says(run + ": kept until")
	i.Run(t, "recover", run).Exits(0).Says("its environment is gone")
	if left := i.Run(t, "recover").Exits(0).Text(); strings.Contains(left, run) || strings.Contains(left, namespace) {
		t.Errorf("got %s", left)
	}
}

func TestAProtectedFileCannotBeShadowed(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := teller(t, "baseline").Write("Makefile", "test:\n\tgo test -v .\n").
		Write("bill_test.go", "package main\n\nimport \"testing\"\n\nfunc TestBill(t *testing.T) { t.Fatal() }\n").
		Edit("shakedown.yaml", "images:", "ci: [{name: unit, run: make test, tests: [TestBill]}]\nprotected: [Makefile]\nimages:").Review(i)

	repo.Write("GNUmakefile", "test:\n").Commit("Shadow the Makefile")
	i.Verify(t, i.Qualify(t, repo).Exits(4).Finds(verdict.ContractChanged).Says("GNUmakefile").Summary().Out).Exits(1)

	repo.Git("rm", "GNUmakefile", "bill_test.go")
	repo.Commit("Delete the test")
	run := i.Qualify(t, repo).Exits(1).Finds(verdict.CIFailed).Says("TestBill").Evidence()
	if !slices.Equal(run.Contract.VanishedTests, []string{"TestBill"}) {
		t.Errorf("got the vanished tests %q", run.Contract.VanishedTests)
	}
	i.Run(t, "review", repo.Dir).Exits(2).Says("WEAKER    test TestBill: is gone")
}
