package live

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func TestAnOperationStartsOnceAndASuccessorKeepsWhatItSaved(t *testing.T) {
	w := newWorld(t, job())
	env := w.begin(evidence.Begun)
	var retries sync.WaitGroup
	for range 3 {
		retries.Go(func() {
			if err := env.Start(t.Context(), ""); err != nil {
				t.Error(err)
			}
		})
	}
	retries.Wait()

	env = w.crash(env)
	w.must(env.Begin(t.Context(), evidence.Begun))
	w.must(env.Start(t.Context(), ""))
	w.awaitFields(env, map[string]any{"id": "7", field.Starting(""): false})
	w.wantReceived("/jobs", "/jobs/7")
	if starts := w.received("/start"); len(starts) != 1 {
		t.Errorf("want one start, got %v", starts)
	}
}

func TestAStartThatWasInFlightAtACrashIsAGap(t *testing.T) {
	w := newWorld(t, scenarios.Operation{Start: probes(request("/start"))})
	w.hang("/start")
	env := w.begin(evidence.Begun)
	w.must(env.Start(t.Context(), "")) // it saves nothing, so later steps need not wait for its answer
	w.awaitRequest("/start")
	w.awaitFields(env, map[string]any{field.Starting(""): true})

	env = w.crash(env)
	w.wantCode(env.Start(t.Context(), ""), verdict.ObservationGap)
	_, err := w.observe(env)
	w.wantCode(err, verdict.ObservationGap)
	w.wantReceived("/start", "/start")
}

func TestARejectedStartIsNotRetried(t *testing.T) {
	w := newWorld(t, scenarios.Operation{Setup: probes(request("/setup")), Start: probes(request("/start"))})
	w.reject("/setup")
	env := w.begin(evidence.Begun)
	w.wantCode(env.Start(t.Context(), ""), verdict.OperationRejected)
	w.wantCode(w.crash(env).Start(t.Context(), ""), verdict.OperationRejected)
	w.wantReceived("/s", "/setup")
}

func TestANewPassStartsANewOperationAndCountsFromZero(t *testing.T) {
	w := newWorld(t, job())
	env := w.begin(evidence.Unharmed)
	w.must(env.Start(t.Context(), ""))
	<-w.callWitness(t.Context(), "/pay")
	w.awaitFields(env, map[string]any{field.PhysicalCalls: 1})

	w.must(env.Begin(t.Context(), evidence.Begun))
	w.must(env.Start(t.Context(), ""))
	w.awaitFields(env, map[string]any{field.PhysicalCalls: 0})
	if starts := w.received("/start"); len(starts) != 2 || starts[0] == starts[1] {
		t.Errorf("want two starts, each with its own ${unique}, got %v", starts)
	}

	<-w.callWitness(t.Context(), "/pay")
	w.must(env.Begin(t.Context(), evidence.Begun)) // a retry must not zero the counts again
	w.awaitFields(env, map[string]any{field.PhysicalCalls: 1, field.DuplicateCalls: 0})
}

func counting() scenarios.Operation {
	return scenarios.Operation{
		Start: probes(request("/start", "$id")), Observe: probes(reading("/stats", "sent", "level")), Counters: []string{"sent"},
	}
}

func TestACounterCountsFromTheStartAlsoForASuccessor(t *testing.T) {
	w := newWorld(t, counting())
	var total atomic.Int64
	total.Store(40)
	w.app.HandleFunc("/stats", func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(rw, `{"sent": %d, "level": %[1]d}`, total.Load())
	})
	env := w.begin(evidence.Begun)
	w.must(env.Start(t.Context(), ""))
	total.Add(2)
	w.awaitFields(env, map[string]any{"sent": 2, "level": 42})
	w.awaitFields(w.crash(env), map[string]any{"sent": 2, "level": 42})
}

func TestACounterThatDoesNotExistYetIsAtZero(t *testing.T) {
	w := newWorld(t, counting())
	w.app.HandleFunc("/stats", func(rw http.ResponseWriter, r *http.Request) {
		if len(w.received("/start")) == 0 {
			http.NotFound(rw, r)
			return
		}
		fmt.Fprint(rw, `{"sent": 3}`)
	})
	env := w.begin(evidence.Begun)
	w.must(env.Start(t.Context(), ""))
	w.awaitFields(env, map[string]any{"sent": 3})
}

func TestACounterThatCannotBeReadIsNotZero(t *testing.T) {
	w := newWorld(t, counting())
	w.reject("/stats")
	w.wantCode(w.begin(evidence.Begun).Start(t.Context(), ""), verdict.FieldUnknown)
	w.wantReceived("/start")
}

func TestAnActionIsSentOnceAndItsFieldsAreObserved(t *testing.T) {
	w := newWorld(t, job())
	w.answer("/cancel/", `{"refunded": 5}`)
	w.scenario.Steps = []scenarios.Step{{Do: new(request("/cancel/${id}?key=${secrets.admin.key}", "refunded"))}}
	env := w.begin(evidence.Begun)
	w.must(env.Start(t.Context(), ""))
	w.must(env.Do(t.Context(), 1))
	w.must(env.Do(t.Context(), 1))

	env = w.crash(env)
	w.must(env.Do(t.Context(), 1))
	w.wantReceived("/cancel", "/cancel/7?key=generated-value")
	w.awaitFields(env, map[string]any{"refunded": 5})
	if scrubbed := env.Secrets().Scrub("generated-value"); scrubbed == "generated-value" {
		t.Error("the successor does not redact the generated secret")
	}
}

func TestAnActionThatWasInFlightAtACrashIsAGap(t *testing.T) {
	w := newWorld(t, job())
	w.hang("/cancel")
	w.scenario.Steps = []scenarios.Step{{Do: new(request("/cancel"))}}
	env := w.begin(evidence.Begun)
	var first sync.WaitGroup
	first.Go(func() { _ = env.Do(t.Context(), 1) })
	w.awaitRequest("/cancel")

	successor := w.crash(env)
	first.Wait()
	w.wantCode(successor.Do(t.Context(), 1), verdict.ObservationGap)
	w.wantReceived("/cancel", "/cancel")
}

func TestNothingIsSentThatCouldNotBeStoredFirst(t *testing.T) {
	w := newWorld(t, job())
	w.scenario.Steps = []scenarios.Step{{Do: new(request("/cancel"))}}
	env := w.begin(evidence.Begun)
	w.breakDisk(env)
	if err := env.Do(t.Context(), 1); err == nil {
		t.Error("the action succeeded")
	}
	w.wantCode(env.Start(t.Context(), ""), verdict.HarnessError)
	w.wantReceived("/")
}

func TestAnOperationSeesWhatAnEarlierActionSaved(t *testing.T) {
	w := newWorld(t, scenarios.Operation{Start: probes(request("/start?user=${user}", "$id"))})
	w.answer("/signup", `{"user": "ann"}`)
	w.scenario.Steps = []scenarios.Step{{Do: new(request("/signup", "$user"))}}
	env := w.begin(evidence.Begun)
	w.must(env.Do(t.Context(), 1))
	w.must(w.crash(env).Start(t.Context(), ""))
	w.wantReceived("/start", "/start?user=ann")
}

func TestAnAliasHasItsOwnOperationAndFields(t *testing.T) {
	w := newWorld(t, job())
	w.scenario.Steps = []scenarios.Step{{Start: "job", As: "second"}}
	env := w.begin(evidence.Begun)
	w.must(env.Start(t.Context(), "second"))
	w.awaitFields(env, map[string]any{"second.id": "7"})
	if fields, _ := w.observe(env); fields["id"].Equal(field.String("7")) {
		t.Errorf("the scenario's own operation has not started, and has fields: %v", fields)
	}
}
