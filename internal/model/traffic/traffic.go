// Package traffic is the record of what an application's pods said to each other, and its reduction to evidence.
package traffic

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A Record holds the exchanges of one pass, in the order in which they began. It has the application's own
// words, so it stays on the run's machine.
type Record struct {
	// Until is when it was read.
	Until     time.Time  `json:"until"`
	Exchanges []Exchange `json:"exchanges"`
	// Rest is for how long the system had been at rest by then.
	Rest time.Duration `json:"rest,omitempty"`
	// Dropped counts the exchanges that were left out of the middle, and Met all that met each fault, dropped or not.
	Dropped int            `json:"dropped,omitempty"`
	Met     map[string]int `json:"met,omitempty"`
	// Earlier lists the hosts that pods had tried in vain before the pass began.
	Earlier []string `json:"earlier,omitempty"`
	// Marks date the experiment's steps and faults, and Glossary has the summary behind each hash in its evidence.
	Marks    []Mark            `json:"marks,omitempty"`
	Glossary map[string]string `json:"glossary,omitempty"`
}

// A Mark is a moment of an experiment, in words.
type Mark struct {
	At    time.Time `json:"at"`
	Words string    `json:"words"`
	// Injects is whether a fault begins there.
	Injects bool `json:"injects,omitempty"`
}

// Since is the time of the first exchange or mark.
func (r Record) Since() time.Time {
	since := r.Until
	if len(r.Marks) > 0 {
		since = r.Marks[0].At
	}
	if len(r.Exchanges) > 0 && r.Exchanges[0].At.Before(since) {
		since = r.Exchanges[0].At
	}
	return since
}

// Shift moves the record to another clock.
func (r *Record) Shift(by time.Duration) {
	r.Until = r.Until.Add(by)
	for i := range r.Exchanges {
		r.Exchanges[i].At = r.Exchanges[i].At.Add(by)
	}
}

// An Exchange is one request and its answer, a connection that was not made, or a name that was not found.
type Exchange struct {
	At time.Time `json:"at"`
	// Took ends where the rig read the answer's end, so it leaves out a delay on the way back.
	Took time.Duration `json:"took,omitempty"`
	// From is the caller's workload. To is the callee's, service/NAME, witness/NAME, or one of the constants.
	From string `json:"from"`
	To   string `json:"to"`
	// Caller and Callee name the pods.
	Caller string `json:"caller"`
	Callee string `json:"callee,omitempty"`
	// Port is the one on which a pod answered.
	Port int `json:"port,omitempty"`

	// Protocol, Verb and Outcome are from closed lists. An exchange that has not ended has no Outcome.
	Protocol string `json:"protocol"`
	Verb     string `json:"verb,omitempty"`
	Summary  string `json:"summary,omitempty"`
	Outcome  string `json:"outcome,omitempty"`
	// OneWay marks a message that expects no answer.
	OneWay bool `json:"one_way,omitempty"`
	// Sent and Received count the caller's bytes. Exchanges that share a packet each count all of it.
	Sent     int64 `json:"sent,omitempty"`
	Received int64 `json:"received,omitempty"`

	// Fault is the one that it met, and Cut is whether that fault kept it from its end.
	Fault string `json:"fault,omitempty"`
	Cut   bool   `json:"cut,omitempty"`
	// Gated is whether a gate held it, and AtRequest whether that was before the callee had it.
	Gated     bool `json:"gated,omitempty"`
	AtRequest bool `json:"at_request,omitempty"`
	// Identity numbers a witness's identities as they first have an effect. Duplicate is whether this one had one before.
	Identity  int  `json:"identity,omitempty"`
	Duplicate bool `json:"duplicate,omitempty"`
}

// Title names the exchange in the application's words.
func (x Exchange) Title() string {
	if x.Verb == Connect || x.Verb == Lookup {
		return strings.TrimSpace(x.Verb + " " + x.Summary)
	}
	return cmp.Or(x.Summary, x.Verb, x.Protocol+" data")
}

// Notes say what the harness saw in the exchange, or did to it.
func (x Exchange) Notes() (notes []string) {
	if x.Identity > 0 {
		notes = append(notes, fmt.Sprint("identity ", x.Identity))
	}
	if x.Duplicate {
		notes = append(notes, "duplicate")
	}
	if x.Gated {
		notes = append(notes, "held by the gate")
	}
	if x.Cut {
		notes = append(notes, "cut off by a fault")
	} else if x.Fault != "" {
		notes = append(notes, "met a fault")
	}
	return notes
}

// IsStray reports whether the exchange is an attempt on a host that is neither in the namespace nor allowed outside it.
// Its Summary is then that host.
func (x Exchange) IsStray() bool {
	return x.To == DNS && x.Outcome == NotFound || x.To == Outside && x.Outcome == Fenced
}

// The callees that are no part of the application.
const (
	Outside = "outside"
	DNS     = "dns"
)

// The verbs of a connection and of a name lookup, which are recorded only where they fail.
const (
	Connect = "CONNECT"
	Lookup  = "LOOKUP"
)

// The ways in which those fail.
const (
	// Fenced was stopped by the fence, or by one of the application's own policies.
	Fenced      = "fenced"
	Refused     = "refused"
	Unreachable = "unreachable"
	Unanswered  = "unanswered"
	NotFound    = "not found"
)
