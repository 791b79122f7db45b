package scenarios

import (
	"cmp"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
)

// DefaultFor is how long a lasting fault stays in force where neither its for nor a step says.
const DefaultFor = Duration(15 * time.Second)

// A Fault is one thing that a scenario breaks. Each kind takes only some of the keys.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Confirm is CEL over the fields: further proof, from the application. It must be false beforehand.
	Confirm string `json:"confirm,omitempty" format:"cel"`
	// Within is how long the gate and each proof may take, by default 30 seconds.
	Within Duration `json:"within,omitempty" default:"30s"`
	// For is the least time that a lasting fault stays in force after its proof. With no wait or keep
	// between inject and restore, the default is 15 seconds, and until every running stream has ended.
	For *Duration `json:"for,omitempty"`
	// Gate belongs to one of several faults. That of a single fault is written beside it.
	Gate *Gate `json:"gate,omitempty"`

	Target Workload `json:"target,omitzero"`
	// Container may be a native sidecar. The default is the one whose connection the gate holds, or else
	// kubectl's default container.
	Container string `json:"container,omitempty"`
	// AnyContainer is whether Container was filled in, and not written.
	AnyContainer bool `json:"-"`
	// Pod is CEL over the fields that names the victim. The default is the pod whose call the gate
	// holds, or else the oldest.
	Pod string `json:"pod,omitempty" format:"cel"`

	// Grace overrides the grace period in a pod-delete.
	Grace *Duration `json:"grace,omitempty"`

	// Replicas is the count that a scale fault sets, by default 0.
	Replicas *int `json:"replicas,omitempty"`
	// LosesData admits that scaling down wipes an emptyDir.
	LosesData bool `json:"loses_data,omitempty"`

	// Link names one or more of the project's links.
	Link List[string] `json:"link,omitempty" format:"set"`
	// From lists the callers of a link that the project does not name. In a partition it is the other side: peers, all (the
	// default) or some workloads. In a rollout it is the commit on whose images the target begins.
	From List[string] `json:"from,omitempty" order:"any"`
	To   Address      `json:"to,omitzero"`
	// Toxic acts on the link's connections, and Down ends and refuses them.
	Toxic *Toxic `json:"toxic,omitempty"`
	Down  bool   `json:"down,omitempty"`
	// HeldOnly confines those to the one connection that the gate holds. The link is then the gate's by default.
	HeldOnly bool `json:"held_only,omitempty"`

	// Witness is the one whose calls or callbacks the fault meets, whoever calls it.
	Witness string `json:"witness,omitempty"`
	// Match is CEL that chooses the calls (method, host, path, query, headers, text, body) or the lookups (name).
	Match string `json:"match,omitempty" format:"cel"`
	// Times is how many of them the fault meets. The default is all, for as long as it lasts.
	Times int `json:"times,omitempty"`
	// Respond answers in the callee's place, and Drop ends the call with no answer.
	Respond *FaultResponse `json:"respond,omitempty"`
	Drop    bool           `json:"drop,omitempty"`
	// Delay holds a call or a callback up.
	Delay Duration `json:"delay,omitempty"`
	// Forward lets the callee act first.
	Forward bool `json:"forward,omitempty"`
	// Copies is how often each callback is delivered, and Reverse sends those of one call in reverse order.
	Copies  int  `json:"copies,omitempty"`
	Reverse bool `json:"reverse,omitempty"`
	// Hang leaves lookups unanswered, where they would otherwise fail at once.
	Hang bool `json:"hang,omitempty"`

	// Direction says which of the victim's packets a partition drops: both (the default), inbound or outbound.
	Direction string `json:"direction,omitempty"`

	// Limit is the processor time that the container is left with.
	Limit Millicores `json:"limit,omitempty"`
	// Headroom is the memory left to the container at each step.
	Headroom []Bytes `json:"headroom,omitempty"`

	// Env is what differs in a config-skew's extra worker.
	Env map[string]string `json:"env,omitempty"`

	// Inject and Restore are a custom fault's actions, and Restored is CEL that proves the latter.
	Inject   List[Probe] `json:"inject,omitempty"`
	Restore  List[Probe] `json:"restore,omitempty"`
	Restored string      `json:"restored,omitempty" format:"cel"`
}

// A Toxic has Toxiproxy's own shape.
type Toxic struct {
	// Name defaults to TYPE_STREAM.
	Name string `json:"name,omitempty"`
	Type string `json:"type"`
	// Stream is upstream or downstream, the default.
	Stream string `json:"stream,omitempty" default:"downstream"`
	// Toxicity defaults to 1.
	Toxicity   *float64         `json:"toxicity,omitempty" default:"1"`
	Attributes map[string]int64 `json:"attributes,omitempty"`
}

// A FaultResponse is an answer that an http fault gives. It has a status or a grpc_status.
type FaultResponse struct {
	Status int `json:"status,omitempty"`
	// GRPCStatus is a code's name, such as UNAVAILABLE.
	GRPCStatus string            `json:"grpc_status,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	JSON       *field.Value      `json:"json,omitempty"`
}

// GRPCCodes has each code's name at its number.
var GRPCCodes = strings.Fields(`OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
	RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)

// The words for a partition's other side, and its directions.
const (
	Peers    = "peers"
	Everyone = "all"

	BothWays = "both"
	Inbound  = "inbound"
	Outbound = "outbound"
)

// TimeToAct is the longest that the fault takes to do its work on one exchange.
func (f Fault) TimeToAct() Duration {
	if f.Toxic == nil {
		return f.Delay
	}
	attributes := f.Toxic.Attributes
	millis := attributes["latency"] + attributes["jitter"] + attributes["timeout"]
	if f.Toxic.Type == "slow_close" {
		millis = attributes["delay"]
	}
	return Duration(time.Duration(millis) * time.Millisecond)
}

// ScaledTo is the count of replicas under a scale fault.
func (f Fault) ScaledTo() int { return *cmp.Or(f.Replicas, new(0)) }

// FromWorkloads lists the workloads under From.
func (f Fault) FromWorkloads() (all []Workload) {
	for _, text := range f.From {
		if w := (Workload{}); f.Kind != Rollout && w.UnmarshalText([]byte(text)) == nil {
			all = append(all, w)
		}
	}
	return all
}

// Revision is the commit from which a rollout upgrades, or empty.
func (f Fault) Revision() string {
	if f.Kind != Rollout || len(f.From) == 0 {
		return ""
	}
	return f.From[0]
}

// LinksIn returns the links that the fault is on. That to a witness has no From, which stands for every caller.
func (f Fault) LinksIn(p Project) (links []Link) {
	for _, name := range f.Link {
		links = append(links, p.Links[name])
	}
	if f.To.Host != "" {
		links = append(links, Link{From: f.FromWorkloads(), To: f.To})
	}
	if f.Witness != "" {
		links = append(links, Link{To: Address{Host: f.Witness, Port: p.Witnesses[f.Witness].Port}})
	}
	return links
}
