package scenarios

import (
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A Scenario is one hypothesis, and the experiment that tests it.
type Scenario struct {
	Version    int    `json:"version"`
	Name       string `json:"name"`
	Hypothesis string `json:"hypothesis"`
	Operation  string `json:"operation"`
	// Variant changes the deployment for this scenario and its control.
	Variant
	// Fault is absent in a baseline.
	Fault *Fault `json:"fault,omitempty"`
	Gate  *Gate  `json:"gate,omitempty"`
	// Faults gives names to several faults, in place of Fault and Gate.
	Faults map[string]*Fault `json:"faults,omitempty"`
	// Steps default to start, and then an inject of each fault in order of name. Faults that are in force after the
	// last step are restored in reverse order.
	Steps []Step `json:"steps,omitempty"`
	// Always maps a name to CEL that must hold at every observation.
	Always map[string]string `json:"always,omitempty" format:"cel"`
	// Invariants map a name to CEL that must hold at rest, beside those of the operations.
	Invariants map[string]string `json:"invariants,omitempty" format:"cel"`
	// Expect overrides single entries of the operation's steady state.
	Expect map[string]field.Expectation `json:"expect,omitempty"`
	// OnlyInvariants sets the steady state aside, for a fault that may change how the operation ends.
	OnlyInvariants bool     `json:"only_invariants,omitempty"`
	Converge       Converge `json:"converge,omitzero"`
	Control        *Control `json:"control,omitempty"`
}

// Actions lists the scenario's own probes: those that inject and restore a custom fault, then those of its do steps.
func (s Scenario) Actions() (probes []Probe) {
	for _, name := range s.FaultNames() {
		if f, _ := s.fault(name); f != nil {
			probes = slices.Concat(probes, f.Inject, f.Restore)
		}
	}
	for _, step := range s.Steps {
		if step.Do != nil {
			probes = append(probes, *step.Do)
		}
	}
	return probes
}

// A Variant changes the rendered objects.
type Variant struct {
	// Env sets variables in every container of a workload.
	Env     map[Workload]map[string]string `json:"env,omitempty"`
	Patches []Patch                        `json:"patches,omitempty"`
}

// A Gate holds one call to a witness, or one exchange on a link, until the fault is applied.
type Gate struct {
	Witness string `json:"witness,omitempty"`
	Link    string `json:"link,omitempty"`
	// From and To describe a link that the project does not name.
	From List[Workload] `json:"from,omitempty" order:"any"`
	To   Address        `json:"to,omitzero"`
	// Match is CEL over an exchange (protocol, verb, summary) that says which ones count. Handshakes and pings never do.
	Match string `json:"match,omitempty" format:"cel"`
	// Call counts from 1.
	Call int `json:"call"`
	// At is response, the default, which is after the callee has acted, or request, which is before it has the call.
	At string `json:"at,omitempty" default:"response"`
	// Until is CEL that keeps the call held after the fault is applied, for a fault that takes a while
	// to reach the application. It must come true within the fault's time.
	Until string `json:"until,omitempty" format:"cel"`
}

// LinkIn returns the link on which the gate holds an exchange. A gate on a witness has none.
func (g Gate) LinkIn(p Project) (link Link, has bool) {
	if g.Link != "" {
		return p.Links[g.Link], true
	}
	return Link{From: g.From, To: g.To}, g.To.Host != ""
}

// The moments at which a gate can hold an exchange.
const (
	AtRequest  = "request"
	AtResponse = "response"
)

// A Step is one of the words start, inject and restore, or a map with one of those, wait, keep and do.
type Step struct {
	Kind StepKind `json:"-"`
	// Start names a further operation, whose fields appear under As.
	Start string `json:"start,omitempty"`
	As    string `json:"as,omitempty"`
	// Inject and Restore name one of several faults.
	Inject  string `json:"inject,omitempty"`
	Restore string `json:"restore,omitempty"`
	// Wait is CEL that must come true Within some time, by default 30 seconds.
	Wait   string   `json:"wait,omitempty" format:"cel"`
	Within Duration `json:"within,omitempty"`
	// Keep is CEL that must hold For some time.
	Keep string   `json:"keep,omitempty" format:"cel"`
	For  Duration `json:"for,omitempty"`
	// Do is an action in the namespace.
	Do *Probe `json:"do,omitempty"`
}

// A StepKind is a step's verb.
type StepKind string

// The steps.
const (
	StepStart   StepKind = "start"
	StepWait    StepKind = "wait"
	StepKeep    StepKind = "keep"
	StepDo      StepKind = "do"
	StepInject  StepKind = "inject"
	StepRestore StepKind = "restore"
)

// DefaultQuiet is the default of Converge.Quiet.
const DefaultQuiet = Duration(65 * time.Second)

// Converge says when the system counts as settled.
type Converge struct {
	// Observations is how many identical terminal observations in a row are needed, by default 3.
	// A single one may be a stale read.
	Observations int `json:"observations,omitempty" default:"3"`
	// Interval is the time between observations, by default 250 milliseconds.
	Interval Duration `json:"interval,omitempty" default:"250ms"`
	// Deadline counts from the end of the steps, and defaults to 60 seconds.
	Deadline Duration `json:"deadline,omitempty" default:"1m"`
	// Quiet is how long the settled system is watched for late effects. The default, 65 seconds, outlasts
	// the usual redelivery timers of 30 and 60 seconds.
	Quiet *Duration `json:"quiet,omitempty" default:"1m5s"`
}

// A Control takes a build known to be weak through the same steps, to show that the scenario can fail.
type Control struct {
	Variant
	// Source is a file with a diff that weakens the source, from which the control's images are then built.
	Source string `json:"source,omitempty" format:"path"`
	// Diff is that file's text.
	Diff string `json:"-"`
	// Violates names the fields, always checks and invariants that must all be seen wrong.
	Violates []string `json:"violates" order:"any"`
}
