// Package job is the vocabulary that the API, the workers and the database share.
package job

import (
	"errors"
	"fmt"
	"strings"
)

// Limits on an order.
const (
	MaxCases = 8
	MaxText  = 200
)

// Errors that no retry can cure.
var (
	ErrNotFound  = errors.New("no such job or generation")
	ErrLeaseLost = errors.New("another worker holds the job")
	ErrConflict  = errors.New("only a finished job can be revised, and it cannot lose cases")
)

// An Order is what a customer asks for: some cases, each to be paid for and labelled.
type Order struct {
	Cases int `json:"cases"`
	// Text is printed on every label.
	Text string `json:"text"`
}

// Validate says what is wrong with an order.
func (o Order) Validate() error {
	if o.Cases < 1 || o.Cases > MaxCases {
		return fmt.Errorf("cases must be from 1 to %d", MaxCases)
	}
	if len(o.Text) > MaxText || strings.ContainsRune(o.Text, 0) {
		return fmt.Errorf("text must be at most %d bytes, none of them NUL", MaxText)
	}
	return nil
}

// A Message asks a worker to carry out one generation of a job. Each revision is a new generation.
type Message struct {
	Job        string `json:"job"`
	Generation int    `json:"generation"`
	Order
	// Copy counts from 1, and rises when an operator replays the message.
	Copy int `json:"copy"`
}

// ID is the same however often this copy is published or delivered.
func (m Message) ID() string { return fmt.Sprintf("%s/%d/%d", m.Job, m.Generation, m.Copy) }

// A Status is where a job's newest generation stands.
type Status string

// The statuses.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Completed Status = "completed"
	Failed    Status = "failed"
)

// Finished reports whether no work is left.
func (s Status) Finished() bool { return s == Completed || s == Failed }

// A Code names something that happened to a job.
type Code string

// Codes that need someone's attention.
const (
	CallAmbiguous       Code = "call_ambiguous"
	CallRejected        Code = "call_rejected"
	ConfigMismatch      Code = "config_mismatch"
	DatabaseUnavailable Code = "database_unavailable"
	DispatchFailed      Code = "dispatch_failed"
	TooManyRetries      Code = "too_many_retries"
)

// Codes that are only counted.
const (
	DispatchDelayed Code = "dispatch_delayed"
	Handover        Code = "handover"
	StaleMessage    Code = "stale_message"
)

// State is what a worker needs to know before it claims a job.
type State struct {
	Status     Status
	Generation int
	Profile    string
	Retries    int
	// Leased is true while some worker's lease runs, by the database's clock.
	Leased bool
	// Version changes with every write, so a claim can insist that nothing has.
	Version int64
}

// A Lease is one attempt's right to write to a job.
type Lease struct {
	Job   string `json:"job"`
	Token string `json:"token"`
}

// A CallState is what is known about the one payment for a case.
type CallState string

// A call is Intended from just before it is made until its outcome is stored.
const (
	Intended  CallState = "intended"
	Succeeded CallState = "succeeded"
	Rejected  CallState = "rejected"
	Ambiguous CallState = "ambiguous"
)

// A Call is the record of a payment. Its identity is the job and the case, whatever the attempt or generation.
type Call struct {
	State   CallState
	Receipt []byte
}

// Progress is how far earlier attempts got with one case. The zero value is an untouched case.
type Progress struct {
	Call
	// Labelled is the generation of the case's output, or 0.
	Labelled int
}

// An Output is the label of one paid case. It keeps its ID when a revision prints it again.
type Output struct {
	ID         string `json:"id"`
	Case       int    `json:"case"`
	Generation int    `json:"generation"`
	Profile    string `json:"profile"`
	Worker     string `json:"worker"`
	Label      []byte `json:"-"`
}

// A Result is a worker's callback. With a Failure the job has failed.
type Result struct {
	Lease
	Failure Code `json:"failure,omitempty"`
}

// A Report is a job as the API shows it.
type Report struct {
	ID         string `json:"id"`
	Status     Status `json:"status"`
	Generation int    `json:"generation"`
	// Retries counts the attempts that took over from a worker which had gone silent.
	Retries int `json:"retries"`
	// Completions counts the callbacks that took effect: one for each generation.
	Completions  int      `json:"completions"`
	Outputs      []Output `json:"outputs"`
	Calls        Calls    `json:"calls"`
	FailureCodes []Code   `json:"failure_codes"`

	Handovers      int `json:"handovers"`
	StaleMessages  int `json:"stale_messages"`
	UnsentMessages int `json:"unsent_messages"`
	// DelayedMessages counts the messages that the broker did not take at the first try.
	DelayedMessages int `json:"delayed_messages"`
	Replays         int `json:"replays"`
	OpenReplays     int `json:"open_replays"`
}

// Calls counts a job's payments by outcome.
type Calls struct {
	Succeeded int `json:"succeeded"`
	Rejected  int `json:"rejected"`
	Ambiguous int `json:"ambiguous"`
}
