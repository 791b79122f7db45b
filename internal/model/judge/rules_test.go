package judge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

const shop = `
version: 1
name: shop
deploy: {sources: [{manifests: deploy}]}
workers: [deployment/worker]
witnesses: {bank: {identity: body.n}, mail: {identity: body.n}}
links: {bank: {from: deployment/worker, to: "bank:80"}}
converge: {quiet: 5s, deadline: 20s}
operations:
  order:
    start: [{http: {url: "http://api/pay"}, repeat: {count: 9, every: 1s}, fields: {failed: errors, sent: requests}}]
    steady: {sent: 9}
    invariants: {all-sent: sent == 9, all-paid: physical_external_calls == sent}
scenarios: [scenarios/*.yaml]
`

func rulesOf(t *testing.T, scenario string) evidence.Rules {
	t.Helper()
	p, err := scenarios.ParseProject("shakedown.yaml", []byte(shop))
	if err != nil {
		t.Fatal(err)
	}
	s, err := scenarios.ParseScenario("s.yaml", []byte("version: 1\nname: s\nhypothesis: h\noperation: order\n"+scenario), p)
	if err != nil {
		t.Fatal(err)
	}
	return RulesFor(p, s)
}

func TestHowLongAFaultIsHeld(t *testing.T) {
	const slow = "fault: {kind: network, link: bank, toxic: {type: latency, attributes: {latency: 20000, jitter: 1000}}"
	hold := func(d time.Duration, streams bool) evidence.HoldRules {
		return evidence.HoldRules{For: scenarios.Duration(d), Streams: streams}
	}
	for scenario, want := range map[string]evidence.HoldRules{
		"fault: {kind: network, link: bank, down: true}":                                                    hold(15*time.Second, true),
		"fault: {kind: network, link: bank, down: true, for: 2s}":                                           hold(2*time.Second, false),
		"fault: {kind: network, link: bank, down: true}\nsteps: [start, {wait: sent > 0}, inject]":          hold(15*time.Second, true),
		"fault: {kind: network, link: bank, down: true}\nsteps: [start, inject, restore, {wait: sent > 0}]": hold(15*time.Second, true),
		"fault: {kind: network, link: bank, down: true}\nsteps: [start, inject, {wait: sent > 0}]":          hold(0, false),
		slow + "}": hold(21*time.Second, true),
		slow + "}\nsteps: [start, inject, {wait: sent > 0}]": hold(21*time.Second, false),
	} {
		if got := rulesOf(t, scenario).Fault.Hold; got == nil || *got != want {
			t.Errorf("%s: want %+v, got %+v", scenario, want, got)
		}
	}
	if got := rulesOf(t, "fault: {kind: container-kill, target: deployment/worker}").Fault.Hold; got != nil {
		t.Errorf("a kill is over at once, got %+v", got)
	}
}

func TestAScenarioInheritsTheProjectsConverge(t *testing.T) {
	if got := rulesOf(t, "converge: {deadline: 1m}"); got.Quiet() != 5*time.Second || got.Converge.Deadline.Std() != time.Minute || got.Converge.Observations != 3 {
		t.Errorf("want the project's quiet and the scenario's deadline, got %+v", got.Converge)
	}
}

func TestNamingAFieldReplacesItsStandingCheck(t *testing.T) {
	standing := map[string]string{
		"restarts": field.OfWorkload("worker", field.Restarts), "side": field.OfWorkload("side", field.Restarts),
		"unready": field.OfWorkload("worker", field.Unready), "errors": field.OfStream("", 1, field.Errors),
		"duplicates": field.DuplicateCalls, "mail": field.OfWitness("mail", field.Duplicates),
	}
	for scenario, want := range map[string]string{
		"":                                               "duplicates errors restarts side unready",
		"expect: {worker_restarts: 2}":                   "duplicates errors side unready",
		"expect: {failed: {max: 2}}":                     "duplicates restarts side unready",
		"always: {some: ready_workers > 0}":              "duplicates errors restarts side",
		"invariants: {few: worker_restarts < 3}":         "duplicates errors restarts side unready",
		"expect: {duplicate_external_calls: 1}":          "errors restarts side unready",
		"expect: {harness.witnesses.bank.duplicates: 1}": "errors mail restarts side unready",
	} {
		replaced := rulesOf(t, scenario).Standing.Replaced
		got := slices.DeleteFunc(names(standing), func(short string) bool { return slices.Contains(replaced, standing[short]) })
		if strings.Join(got, " ") != want {
			t.Errorf("%q: want %s to stand, got %v", scenario, want, got)
		}
	}
}

func TestAControlMayNameAStandingCheck(t *testing.T) {
	rules := rulesOf(t, `fault: {kind: container-kill, target: deployment/worker}
control: {env: {deployment/worker: {WEAK: "1"}}, violates: [duplicate_external_calls, worker_restarts, all-sent]}`)
	if got := rules.Expect[field.DuplicateCalls].String() + ", " + rules.Expect[field.WorkerRestarts].String(); got != "0, at most 1" {
		t.Errorf("want no duplicate, and only the fault's own restart, got %s", got)
	}
}

func TestAFurtherOperationBringsItsOwnInvariants(t *testing.T) {
	got := names(rulesOf(t, "steps: [start, {start: order, as: more}]\ninvariants: {same: sent == more.sent}").Invariants)
	if !slices.Equal(got, []string{"all-paid", "all-sent", "more.all-sent", "same"}) {
		t.Errorf("got %v", got)
	}
}

func TestARetryUnderTheSameIdempotencyKeyIsNoStandingViolation(t *testing.T) {
	p := scenarios.Project{Witnesses: map[string]scenarios.Witness{"bank": {Identity: `headers["Idempotency-Key"]`}, "mail": {Identity: "body.to"}}}
	want := []string{field.DuplicateCalls, field.OfWitness("bank", field.Duplicates)}
	if got := RulesFor(p, scenarios.Scenario{}).Standing.Replaced; !slices.Equal(got, want) {
		t.Errorf("want only the mail's duplicates to stand, got %v replaced", got)
	}
	p.Witnesses["bank"] = scenarios.Witness{Identity: `headers["Idempotency-Key"]`, Routes: []scenarios.Route{{}, {Identity: "body.order"}}}
	if got := RulesFor(p, scenarios.Scenario{}).Standing.Replaced; slices.Contains(got, field.DuplicateCalls) {
		t.Errorf("a route with an identity of its own lost its check: %v", got)
	}
}
