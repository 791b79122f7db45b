package scenarios

import (
	"cmp"
	"fmt"
	"strings"
	"time"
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

	// Link gets a Toxic, or is taken Down.
	Link string `json:"link,omitempty"`
	// From and To describe a link that the project does not name.
	From  List[Workload] `json:"from,omitempty" order:"any"`
	To    Address        `json:"to,omitzero"`
	Toxic *Toxic         `json:"toxic,omitempty"`
	Down  bool           `json:"down,omitempty"`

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

// Delay is the longest that the fault takes to do its work on one exchange.
func (f Fault) Delay() Duration {
	if f.Toxic == nil {
		return 0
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

// LinkIn returns the link that the fault is on.
func (f Fault) LinkIn(p Project) Link {
	if f.Link != "" {
		return p.Links[f.Link]
	}
	return Link{From: f.From, To: f.To}
}

// LinkName is the link's name, or else its two ends.
func (f Fault) LinkName() string {
	if f.Link != "" {
		return f.Link
	}
	var callers []string
	for _, w := range f.From {
		callers = append(callers, w.String())
	}
	return fmt.Sprintf("from %s to %s", strings.Join(callers, ", "), f.To)
}

// Summary describes the fault in a few words. Evidence and fixtures store it.
func (f Fault) Summary() string {
	switch {
	case f.Down:
		return "link " + f.LinkName() + " down"
	case f.Toxic != nil:
		var attributes []string
		for _, name := range names(f.Toxic.Attributes) {
			attributes = append(attributes, fmt.Sprintf("%s %d", name, f.Toxic.Attributes[name]))
		}
		return fmt.Sprintf("%s (%s) %s on link %s", f.Toxic.Type, strings.Join(attributes, ", "), f.Toxic.Stream, f.LinkName())
	case f.ScaledTo() > 0:
		return fmt.Sprintf("%s of %s to %d", f.Kind, f.Target, f.ScaledTo())
	case f.Target.Name != "":
		return fmt.Sprintf("%s of %s", f.Kind, f.Target)
	}
	return string(f.Kind)
}
