// Package reporttest holds made-up evidence, for the unit tests of whatever renders a run.
package reporttest

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

var started = time.Date(2026, 3, 2, 14, 5, 0, 0, time.UTC)

// Passing qualifies. Its scenarios are baseline, response-lost (which has a control) and worker-killed.
func Passing() evidence.Run {
	run := evidence.Run{
		Version: evidence.Version, ID: "courier-3f9c2ab17d0e-1", Project: "courier", Source: evidence.Runtime,
		Commit: "3f9c2ab17d0e5544aa0c1b2d3e4f5a6b7c8d9e0f", Tree: strings.Repeat("7be1", 10), Started: started, Ended: started,
		Contract: evidence.Contract{
			Digest: "sha256:" + strings.Repeat("c04d", 16), Reviewer: "ada@example.com", Serial: 4,
			Scenarios: []string{"baseline", "response-lost", "worker-killed"},
		},
		Cluster:   evidence.Cluster{Provider: "native", UID: "5d1c7a52", Kubernetes: "v1.34.3", IsolatesNamespaces: new(true)},
		Isolation: "bubblewrap",
		Images:    []evidence.Image{{Repository: "courier", Digest: "sha256:" + strings.Repeat("91af", 16)}},
		Scenarios: []evidence.Scenario{baseline(), responseLost(), workerKilled()},
		Outcome:   evidence.Outcome{Verdict: verdict.Passed, Qualifies: true},
	}
	for i, name := range evidence.Judged() {
		stage := evidence.Stage{Name: name, Verdict: verdict.Passed, Started: run.Ended}
		run.Ended = run.Ended.Add([]time.Duration{400, 21300, 9200, 12700, 6100, 48000}[i] * time.Millisecond)
		stage.Ended = run.Ended
		run.Stages = append(run.Stages, stage)
	}
	return run
}

// Failing is Passing, but response-lost repeats a call, and worker-killed's rollback fails.
func Failing() evidence.Run {
	run := Passing()
	lost, killed := &run.Scenarios[1], &run.Scenarios[2]
	lost.Experiment = faulted(true)
	lost.Judgement.Verdict, lost.Judgement.Checks = verdict.Failed, checks(lost.Rules, lost.Experiment)
	for _, c := range lost.Judgement.Checks {
		if c.Verdict == verdict.Failed {
			lost.Judgement.Findings = append(lost.Judgement.Findings,
				verdict.Finding{Code: verdict.ContractViolated, Check: c.Name, Want: c.Want, Got: c.Got})
		}
	}
	killed.Experiment.Restoration = nil
	killed.Experiment.Journal = killed.Experiment.Journal[:5]
	killed.Experiment.Marks = killed.Experiment.Marks[:9]
	killed.Experiment.Findings = verdict.Findings{verdict.Found(verdict.RollbackFailed, "no new container was ready after 30s")}
	killed.Judgement = evidence.Judgement{Findings: killed.Experiment.Findings}
	run.Stages[5].Verdict = verdict.Failed
	run.Outcome = evidence.Outcome{
		Verdict: verdict.Failed, Codes: []verdict.Code{verdict.ContractViolated, verdict.RollbackFailed},
		Reasons: []string{"its verdict is failed"},
	}
	return run
}

func baseline() evidence.Scenario {
	return judged(evidence.Rules{Name: "baseline", Hypothesis: "With no fault, a job makes each call once."}, &evidence.Record{
		Started: started,
		Marks:   []evidence.Mark{{Event: evidence.Begun, At: 4000}, {Event: evidence.Ended, At: 5900}},
		Observations: []evidence.Observation{
			seen(1, 4000, `{"terminal_status": "running", "physical_external_calls": 0, "duplicate_external_calls": 0}`),
			seen(1, 5000, `{"terminal_status": "completed", "physical_external_calls": 3}`),
		},
	})
}

func responseLost() evidence.Scenario {
	s := judged(evidence.Rules{
		Name: "response-lost", Hypothesis: "A call whose answer never arrives is marked ambiguous and is not made again.",
		Fault:    &evidence.FaultRules{Kind: scenarios.Network, Summary: "limit_data on link target"},
		Violates: []string{field.PhysicalCalls},
	}, faulted(false))
	s.Control = faulted(true)
	broken := slices.DeleteFunc(checks(s.Rules, s.Control), func(c evidence.Check) bool { return c.Name != field.PhysicalCalls })
	s.Judgement.Control = &evidence.ControlJudgement{Violated: s.Rules.Violates, Checks: broken}
	return s
}

func workerKilled() evidence.Scenario {
	e := faulted(false)
	e.Activation = &evidence.Proof{Summary: "The container exited with 137."}
	e.Restoration = &evidence.Proof{Summary: "A new container is ready."}
	e.Warnings = map[string]int{"BackOff": 2}
	return judged(evidence.Rules{
		Name: "worker-killed", Hypothesis: "A job outlives the crash of its worker.",
		Fault: &evidence.FaultRules{Kind: scenarios.ContainerKill, Summary: "container-kill of deployment/worker"},
	}, e)
}

func judged(rules evidence.Rules, e *evidence.Record) evidence.Scenario {
	rules.Expect = map[string]field.Expectation{
		"terminal_status":    {Equals: new(field.String("completed"))},
		field.PhysicalCalls:  {Equals: new(field.Int(3))},
		field.DuplicateCalls: {Max: new(field.Int(0))},
	}
	judgement := evidence.Judgement{Verdict: verdict.Passed, Checks: checks(rules, e)}
	if rules.Fault != nil {
		rules.Steps = []evidence.StepRules{
			{Kind: scenarios.StepStart},
			{Kind: scenarios.StepInject},
			{Kind: scenarios.StepWait, Condition: "physical_external_calls > 3 || ambiguous_external_calls == 1", Time: scenarios.Duration(20 * time.Second)},
			{Kind: scenarios.StepRestore},
		}
		judgement.FaultProved, judgement.Recovery = true, new(evidence.Millis(1200))
	}
	return evidence.Scenario{Rules: rules, Experiment: e, Judgement: judgement}
}

func checks(rules evidence.Rules, e *evidence.Record) []evidence.Check {
	snapshots := e.Snapshots()
	var all []evidence.Check
	for _, name := range slices.Sorted(maps.Keys(rules.Expect)) {
		got := snapshots[len(snapshots)-1].Fields[name]
		check := evidence.Check{Name: name, Want: rules.Expect[name].String(), Got: got.String(), Verdict: verdict.Failed}
		if rules.Expect[name].Holds(got) {
			check.Verdict = verdict.Passed
		}
		all = append(all, check)
	}
	return all
}

// faulted has a window from 5.5 s to 7.5 s, and its steps begin at 4 s.
func faulted(repeatsCall bool) *evidence.Record {
	reaction := `{"ambiguous_external_calls": 1}`
	if repeatsCall {
		reaction = `{"physical_external_calls": 4, "harness.witnesses.payments.calls": 4, "duplicate_external_calls": 1}`
	}
	e := &evidence.Record{
		Started:  started,
		Identity: evidence.Identity{Namespace: "shakedown-3f9c2a", NamespaceUID: "0b6e41c9"},
		FaultRecord: evidence.FaultRecord{
			GateHeld:    true,
			Activation:  &evidence.Proof{Summary: "The application's bytes entered the toxic.", Facts: field.Set{"bytes": field.Int(142)}},
			Restoration: &evidence.Proof{Summary: "The toxic is gone from the same proxy."},
		},
		Marks: []evidence.Mark{
			{Event: evidence.Begun, At: 4000},
			{Event: evidence.StepBegun, Step: 1, At: 4010},
			{Event: evidence.StepBegun, Step: 2, At: 4100},
			{Event: evidence.Injecting, At: 5300},
			{Event: evidence.Applied, At: 5400},
			{Event: evidence.Activated, At: 5500},
			{Event: evidence.StepBegun, Step: 3, At: 5550},
			{Event: evidence.StepBegun, Step: 4, At: 7450},
			{Event: evidence.Restoring, At: 7500},
			{Event: evidence.Restored, At: 7700},
			{Event: evidence.Converging, At: 7750},
			{Event: evidence.Ended, At: 9300},
		},
		Observations: []evidence.Observation{
			seen(1, 4000, `{"physical_external_calls": 0, "harness.witnesses.payments.calls": 0, "duplicate_external_calls": 0, "worker_restarts": 0}`),
			seen(3, 4300, `{"terminal_status": "running", "ambiguous_external_calls": 0, "output_ids": [], "physical_external_calls": 1, "harness.witnesses.payments.calls": 1}`),
			seen(3, 4700, `{"physical_external_calls": 2, "harness.witnesses.payments.calls": 2, "output_ids": ["#5c1e09ab77d2"]}`),
			seen(3, 5100, `{"physical_external_calls": 3, "harness.witnesses.payments.calls": 3, "output_ids": ["#5c1e09ab77d2", "#e03b6f41a9c8"]}`),
			seen(7, 7200, reaction),
			seen(11, 8700, `{"terminal_status": "completed"}`),
		},
	}
	for i, state := range journal.States() {
		at := []time.Duration{5310, 5340, 5360, 5500, 7510, 7700}[i] * time.Millisecond
		e.Journal = append(e.Journal, journal.Transition{State: state, At: started.Add(at)})
	}
	return e
}

func seen(phase int, at evidence.Millis, changed string) evidence.Observation {
	o := evidence.Observation{Phase: phase, From: at, To: at + 250, Samples: 2}
	if err := json.Unmarshal([]byte(changed), &o.Changed); err != nil {
		panic(err)
	}
	return o
}
