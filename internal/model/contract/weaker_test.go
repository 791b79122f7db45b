package contract

import (
	"testing"

	"github.com/shakedown/shakedown/scenarios"
)

// termsOf makes a contract from one witness and one fault.
func termsOf(t *testing.T, witness, fault string) Contract {
	t.Helper()
	project, err := scenarios.ParseProject("p", []byte(`{version: 1, name: p, deploy: {sources: [{manifests: d}]}, scenarios: [s],
  links: {a: {from: deploy/w, to: "a:1"}, b: {from: deploy/w, to: "b:1"}}, witnesses: {pay: {identity: path, `+witness+`}},
  operations: {o: {start: [{http: {url: "http://api/"}, fields: {s: status}}], steady: {s: 200}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	s, err := scenarios.ParseScenario("s", []byte(`{version: 1, name: s, hypothesis: h, operation: o, fault: {`+fault+`}}`), project)
	if err != nil {
		t.Fatal(err)
	}
	c := Contract{Terms: Terms{}, defaulted: map[string]bool{}}
	c.addDocument(project, ofProject)
	c.addDocument(s, ofScenario, s.Name)
	return c
}

func TestEachKeyOfAProviderOrAFaultHasAWeakerWay(t *testing.T) {
	const (
		hooks     = `callbacks: [{url: "http://api/a"}, {url: "http://api/b"}]`
		refuse    = "kind: http, witness: pay, respond: {status: 429}"
		late      = "kind: callback, witness: pay, delay: 5s"
		partition = "kind: partition, target: sts/db"
	)
	check := func(what string, strict, weak Contract) {
		for effect, changes := range map[Effect][]Change{Weaker: Diff(strict.Terms, weak), Stricter: Diff(weak.Terms, strict)} {
			if len(changes) != 1 || changes[0].Effect != effect {
				t.Errorf("%s: want one change with effect %d, got %+v", what, effect, changes)
			}
		}
	}
	for _, c := range [][2]string{
		{refuse, refuse + ", times: 2"},
		{refuse + ", times: 3", refuse + ", times: 2"},
		{refuse, refuse + ", match: path == '/a'"},
		{refuse + ", forward: true", refuse},
		{refuse + ", delay: 1s", refuse},
		{"kind: http, link: a, delay: 1s, drop: true", "kind: http, link: a, delay: 1s"},
		{"kind: http, link: a, respond: {status: 429, headers: {Retry-After: 9}}", "kind: http, link: a, respond: {status: 429, headers: {Retry-After: 1}}"},
		{late, "kind: callback, witness: pay, delay: 1s"},
		{late + ", copies: 3", late + ", copies: 2"},
		{late + ", reverse: true", late},
		{partition, partition + ", direction: inbound"},
		{partition + ", from: [sts/a, sts/b]", partition + ", from: sts/a"},
		{"kind: rollout, target: sts/db, from: v1", "kind: rollout, target: sts/db"},
		{"kind: dns, target: sts/db, hang: true", "kind: dns, target: sts/db"},
		{"kind: cpu, target: sts/db, limit: 500m", "kind: cpu, target: sts/db, limit: 1"},
		{"kind: network, down: true, link: [b, a]", "kind: network, down: true, link: a"},
	} {
		check(c[1], termsOf(t, hooks, c[0]), termsOf(t, hooks, c[1]))
	}
	for _, c := range [][2]string{
		{"", "idempotency_key: headers.key"},
		{"hosts: a.example", ""},
		{hooks, `callbacks: {url: "http://api/a"}`},
		{hooks, ""},
		{"routes: [{}]", "routes: [{effect: false}]"},
		{"routes: [{effect: true}]", "routes: [{effect: false}]"},
		{"respond: {events: [{data: a}], every: 2s}", "respond: {events: [{data: a}], every: 1s}"},
	} {
		check(c[0]+" to "+c[1], termsOf(t, c[0], refuse), termsOf(t, c[1], refuse))
	}
}
