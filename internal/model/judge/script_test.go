package judge

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/scenarios"
)

func expectations(t testing.TB, text string) (e map[string]field.Expectation) {
	if err := json.Unmarshal([]byte(text), &e); err != nil {
		t.Fatal(err)
	}
	return e
}

// jobRules judge a job of three calls, through the steps start, inject, wait and restore.
func jobRules(t testing.TB) evidence.Rules {
	steady := `{"status": "done", "outputs": 3, "physical_external_calls": 3, "worker_restarts": 0}`
	return evidence.Rules{
		Version: evidence.RulesVersion, Standing: &evidence.StandingRules{},
		Name:     "slow",
		Fault:    &evidence.FaultRules{Kind: scenarios.Network},
		Terminal: map[string]string{"": `status in ["done", "failed"]`},
		Steps: []evidence.StepRules{
			{Kind: scenarios.StepStart}, {Kind: scenarios.StepInject},
			{Kind: scenarios.StepWait, Condition: "outputs >= 2", Time: scenarios.Duration(time.Second)}, {Kind: scenarios.StepRestore},
		},
		Expect: expectations(t, steady), Steady: expectations(t, steady),
		Converge: scenarios.Converge{Observations: 3, Interval: scenarios.Duration(100 * time.Millisecond), Deadline: scenarios.Duration(time.Second)},
	}
}

// The parts of a healthy experiment's script.
const (
	started   = "begun step:1 step_ended:1 status=running,outputs=0,calls=0,restarts=0,starting=false "
	injected  = "injecting applied activated outputs=1,calls=1 "
	waited    = "step:3 outputs=2,calls=2 step_ended:3 "
	restored  = "restoring restored "
	converged = "converging status=done,outputs=3,calls=3*3 ended"
	healthy   = started + injected + waited + restored + converged
	unharmed  = "unharmed status=done,outputs=3,calls=3,restarts=0,starting=false*3 "
)

// play writes a record from words: a mark such as step:3 or applied@crash, a gap, or a sample as changes such as
// outputs=2,status=? with an optional *count. Each sample takes 100 ms. One that begins with ~ is partial,
// and has only the fields that it names.
func play(script string) *evidence.Record {
	e := &evidence.Record{}
	fields, recorder := field.Set{}, NewRecorder(evidence.Rules{}, *e)
	var now, gap evidence.Millis
	for _, word := range strings.Fields(script) {
		changes, count, _ := strings.Cut(word, "*")
		if word == "gap" {
			gap = 9000
		} else if !strings.Contains(word, "=") {
			mark(e, word, now)
		} else if some, partial := strings.CutPrefix(changes, "~"); partial {
			recorder.Observe(e, Sample{Fields: changed(nil, some+",starting=false"), At: now, Partial: true})
			now += 100
		} else {
			fields = changed(fields, changes)
			times, _ := strconv.Atoi(count)
			for range max(1, times) {
				now += gap
				recorder.Observe(e, Sample{Fields: fields, At: now, Gap: gap})
				now, gap = now+100, 0
			}
		}
	}
	return e
}

func mark(e *evidence.Record, word string, now evidence.Millis) {
	word, fault, _ := strings.Cut(word, "@")
	event, number, _ := strings.Cut(word, ":")
	step, _ := strconv.Atoi(number)
	e.Marks = append(e.Marks, evidence.Mark{Event: evidence.Event(event), Step: step, Fault: fault, At: now})
	e.ChangeFault(fault, func(f *evidence.FaultRecord) { advance(f, evidence.Event(event)) })
}

func advance(e *evidence.FaultRecord, event evidence.Event) {
	for _, state := range map[evidence.Event][]journal.State{
		evidence.Injecting: {journal.Prepared, journal.Revalidated, journal.Injecting},
		evidence.Activated: {journal.Activated},
		evidence.Restoring: {journal.Restoring},
		evidence.Restored:  {journal.Restored},
	}[event] {
		e.Journal = append(e.Journal, journal.Transition{State: state})
	}
	switch event {
	case evidence.Activated:
		e.Activation = &evidence.Proof{Summary: "in force"}
	case evidence.Restored:
		e.Restoration = &evidence.Proof{Summary: "gone"}
	}
}

var longNames = map[string]string{
	"calls": field.PhysicalCalls, "restarts": field.WorkerRestarts, "starting": field.Starting(""), "duplicates": field.DuplicateCalls,
	"holding": field.GateHolding, "errors": field.OfStream("", 1, field.Errors), "successes": field.OfStream("", 1, field.Successes),
	"side.restarts": field.OfWorkload("side", field.Restarts), "side.unready": field.OfWorkload("side", field.Unready),
	"side.ooms": field.OfWorkload("side", field.OOMEvents),
}

func changed(fields field.Set, changes string) field.Set {
	fields = fields.With("", nil)
	for change := range strings.SplitSeq(changes, ",") {
		name, text, _ := strings.Cut(change, "=")
		if long, ok := longNames[name]; ok {
			name = long
		}
		value, err := field.Parse([]byte(text))
		if err != nil {
			value = field.String(text)
		}
		if fields[name] = value; text == "?" {
			delete(fields, name)
		}
	}
	return fields
}
