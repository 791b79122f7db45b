//go:build real

package torture

import (
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

const (
	// The API answers the worker's question as the store would, and is no end of the link.
	bypass   = "env: {deployment/worker: {RELAY_STORE: 'api:8080'}}\n"
	finished = "steps: [start, {wait: physical_external_calls == 3}]\n"
	// jobOver is between the last step and the first look at how it ended.
	jobOver = "before-Converge"
)

func defect(deployment, name string) string {
	return "env: {deployment/" + deployment + ": {RELAY_DEFECT: " + name + "}}\n"
}

func misspelt(says, scenario string) func(*scene) {
	return invalid(2, says, func(repo *harness.Repo) { withScenario(repo, "any", scenario) })
}

var falsePassBatches = []batch{
	{group: falsePasses, name: "unproved", cases: []trial{
		{
			name: "selector-matches-no-pod", untouched: true, want: verdict.TargetNotFound, says: "names no running pod",
			scenario: "fault: {kind: pod-delete, target: deployment/worker, pod: status}\n" + gate,
		},
		{name: "link-bypassed", scenario: storeSlow + bypass, want: verdict.FaultNotActivated, says: "no bytes"},
		{name: "other-name-meets-fault", scenario: storeSlow + "env: {deployment/worker: {RELAY_STORE: 'direct:8080'}}\n"},
		{
			name: "only-our-probe-crossed", want: verdict.FaultNotActivated, says: "no bytes",
			scenario: slowLink + bypass + "steps: [inject, {do: {http: {url: 'http://store:8080/ready'}}}, start]\n",
		},
		{
			name: "only-keep-alives-crossed", want: verdict.FaultNotActivated, says: "keep-alives",
			scenario: slowLink + defect("worker", "keeps-alive") + `steps:
  - do: {http: {url: "http://api:8080/knobs/pause"}}
  - {keep: physical_external_calls == 0, for: 2s}
  - start
  - inject
  - restore
  - do: {http: {url: "http://api:8080/knobs/resume"}}
`,
		},
		{
			// The traffic record would count what a foreign toxic meets, which is the work.
			name: "work-went-on-beside-keep-alives", spoilsRig: true, want: verdict.FaultMissedOperation, says: "keep-alives",
			scenario: strings.Replace(storeSlow, "link: store", "from: deployment/api, to: 'store:8080'", 1) + defect("api", "keeps-alive"),
		},
		{name: "sick-beforehand", scenario: storeDown, at: planned, meddle: sicken, untouched: true, want: verdict.UnhealthyBeforeFault, says: "deployment/store"},
		{
			name: "mutation-refused", scenario: storeDown, at: planned, meddle: forbidReplicas(0), inspect: storeIsBack,
			lands: []string{"patch deployments"}, want: verdict.FaultNotActivated, says: "the API server refused",
		},
		{
			name: "control-fails-anyway", want: verdict.ControlDidNotFail, says: "with no fault",
			scenario: storeSlow + "control:\n  " + defect("worker", "charges-again") + "  violates: [duplicate_external_calls]\n",
		},
		{name: "no-exec-under-memory-fault", scenario: ballast + "steps: [start, inject, {keep: oom_events == 0, for: 3s}]\n", inspect: nothingWasRun},
		{name: "selector-matches-no-workload", after: misspelt("deployment/wroker", "fault: {kind: pod-delete, target: deployment/wroker}\n")},
		{name: "attribute-misspelt", after: misspelt("jiter", "fault: {kind: network, link: store, toxic: {type: latency, attributes: {latency: 50, jiter: 5}}}\n")},
		{name: "link-does-not-exist", after: misspelt("broker", "fault: {kind: network, link: broker, down: true}\n")},
		{name: "no-scenarios", after: invalid(2, "scenarios/*.yaml", func(*harness.Repo) {})},
	}},
	{group: falsePasses, name: "hidden", cases: []trial{
		{name: "call-repeated-under-new-key", sample: true, scenario: defect("worker", "charges-again"), want: verdict.ContractViolated, says: "duplicate_external_calls"},
		{name: "terminal-status-changes", scenario: defect("api", "reopens"), want: verdict.ContractViolated, says: "after the operation had ended"},
		{name: "probe-errs", scenario: defect("api", "errs") + finished + soon, want: verdict.FieldUnknown, says: "status"},
		{name: "probe-lacks-field", scenario: defect("api", "omits") + finished + soon, want: verdict.FieldUnknown, says: "done"},
		{
			name: "restart-on-deleted-pod", sample: true, scenario: "steps: [start, {wait: done == 3}]\n", at: jobOver, meddle: crashThenDelete,
			want: verdict.ContractViolated, says: "worker_restarts",
		},
		{name: "oom-kill-restarts-nothing", scenario: finished, at: jobOver, meddle: hog, want: verdict.ContractViolated, says: "oom_events"},
		{
			name: "oom-kill-on-deleted-pod", scenario: podDeleted, at: planned, meddle: hog, lands: oneDeletion,
			want: verdict.ContractViolated, says: "oom_events",
		},
		{name: "pass-beside-sick-baseline", scenario: storeSlow, want: verdict.UnhealthyBeforeFault, says: "fails with no fault"},
	}},
	{group: falsePasses, name: "whole-runs", cases: []trial{
		{name: "failure-then-pass", after: failThenPass},
		{name: "baseline-only", after: func(s *scene) {
			r := s.run
			summary := r.Qualify(s, withScenario(relay(s), "any", baseline).Review(r.Installation)).Exits(0).Summary()
			if refusal := r.Verify(s, summary.Out).Says("baseline-only"); summary.Qualifies || refusal.ProcessState.Success() {
				s.Errorf("it qualifies")
			}
			s.note("passed, and verify refuses it")
		}},
	}},
}

func sicken(s *scene) {
	s.ask("store", "/knobs/sicken")
	s.until("the store to be unready", func() bool { return !s.pod("store").Ready() })
}

func hog(s *scene) { s.ask("worker", "/knobs/hog") }

func crashThenDelete(s *scene) {
	s.ask("worker", "/knobs/crash")
	s.until("the restart", func() bool { return s.pod("worker").Status.ContainerStatuses[0].RestartCount > 0 })
	s.deleteAtOnce(s.pod("worker"))
}

// nothingWasRun guards against the opposite of a false pass: an OOM kill of our own making.
func nothingWasRun(s *scene) {
	for _, m := range audit(s, s.run.world.cluster, s.namespace(), time.Time{}) {
		if m.ObjectRef.Subresource == "exec" {
			s.Errorf("the harness started a process in pod %s", m.ObjectRef.Name)
		}
	}
}

func failThenPass(s *scene) {
	r, repo := s.run, relay(s)
	withScenario(repo, "first", storeSlow+defect("worker", "charges-again"))
	withScenario(repo, "second", storeSlow)
	command := r.Qualify(s, repo.Review(r.Installation), "--parallel", "1").Exits(1).Finds(verdict.ContractViolated)
	signed := command.Evidence()
	first, second := harness.Scenario(s, signed, "first"), harness.Scenario(s, signed, "second")
	if second.Judgement.Verdict != verdict.Passed || !second.Experiment.Started.After(first.Experiment.Started) {
		s.Errorf("want the later scenario to pass, got %v", second.Judgement.Findings)
	}
	chaos := slices.IndexFunc(signed.Stages, func(stage evidence.Stage) bool { return stage.Name == evidence.Chaos })
	if signed.Outcome.Qualifies || signed.Stages[chaos].Verdict != verdict.Failed || r.Verify(s, command.Summary().Out).ProcessState.Success() {
		s.Errorf("the pass hid the failure: %+v", signed.Outcome)
	}
	s.note("failed [contract_violated]")
}
