package api

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

func TestAFullRunSharesItsIdentityWithNoOther(t *testing.T) {
	seen := map[string]string{}
	for name, change := range map[string]func(*Request){
		"full":              func(*Request) {},
		"another project":   func(r *Request) { r.Project = "other" },
		"another commit":    func(r *Request) { r.Commit = r.Commit[:39] + "0" },
		"another contract":  func(r *Request) { r.Contract = r.Contract[:70] + "0" },
		"another directory": func(r *Request) { r.Dir = "copy" },
		"draft":             func(r *Request) { r.Draft = true },
		"rehearsal":         func(r *Request) { r.Rehearse = true },
		"one scenario":      func(r *Request) { r.Scenarios = []string{"draft"} },
		"two scenarios":     func(r *Request) { r.Scenarios = []string{"a", "bc"} },
		"two others":        func(r *Request) { r.Scenarios = []string{"ab", "c"} },
	} {
		r := Request{Project: "shop", Commit: strings.Repeat("a", 40), Contract: "sha256:" + strings.Repeat("c", 64)}
		if change(&r); seen[r.WorkflowID()] != "" {
			t.Errorf("%s and %s are both %s", name, seen[r.WorkflowID()], r.WorkflowID())
		}
		seen[r.WorkflowID()] = name
	}
}

func TestTheSameQuestionHasTheSameIdentity(t *testing.T) {
	a, b := Request{Scenarios: []string{"a", "b"}}, Request{Scenarios: []string{"b", "a", "b"}, Repository: "/elsewhere", Dir: "./", Parallel: 2}
	if a.WorkflowID() != b.WorkflowID() || a.RunID("first") == a.RunID("second") {
		t.Errorf("got %s and %s, and the run %s", a.WorkflowID(), b.WorkflowID(), a.RunID("first"))
	}
}

func TestEachExperimentHasItsOwnNamespaceWhoseNameSaysNothing(t *testing.T) {
	label, seen := regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])$`), map[string]bool{}
	for _, e := range []ExperimentID{
		{Run: "r1", Scenario: "slow"}, {Run: "r1", Scenario: "slow", Control: true}, {Run: "r1", Scenario: "slow", Repeat: 2},
		{Run: "r1", Scenario: "slow-control"}, {Run: "r1", Scenario: "slow-2"}, {Run: "r2", Scenario: "slow"},
	} {
		if name := e.Namespace(); seen[name] || !label.MatchString(name) {
			t.Errorf("%+v: %s is taken, or is no DNS label", e, name)
		}
		if !regexp.MustCompile(`^env-[0-9a-f]+$`).MatchString(e.Namespace()) {
			t.Errorf("%+v: a pod could tell its run or scenario from %s", e, e.Namespace())
		}
		seen[e.Namespace()] = true
	}
}

func TestAnEmptySummaryPassesNothing(t *testing.T) {
	text, err := json.Marshal(Summarize(evidence.Run{Scenarios: []evidence.Scenario{{}}}))
	for _, want := range []string{`"verdict":"inconclusive","qualifies":false`, `"stages":[]`, `"verdict":"inconclusive","codes":[],"skipped":true,"observed":{}`} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("want %s, got %s and %v", want, text, err)
		}
	}
}

func TestOnlyAVerdictOrASkipEnds(t *testing.T) {
	for state, want := range map[string]bool{"passed": true, "failed": true, "inconclusive": true, "refused": true, Skipped: true, Started: false, "restored": false} {
		if got := (Event{State: state}).Ends(); got != want {
			t.Errorf("%s: want %v", state, want)
		}
	}
}

func TestOnlyADraftSetsItsOwnQuietPeriod(t *testing.T) {
	none := new(time.Duration(0))
	for _, r := range []Request{{QuietPeriod: none}, {QuietPeriod: none, Rehearse: true}, {QuietPeriod: new(-time.Second), Draft: true}} {
		if r.Check() == nil {
			t.Errorf("%+v was accepted", r)
		}
	}
	if err := (Request{QuietPeriod: none, Draft: true}).Check(); err != nil {
		t.Error(err)
	}
}
