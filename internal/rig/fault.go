package rig

import (
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/scenarios"
)

// A LinkRequest acts on a fault on a link. Only Inject uses more than the ID.
type LinkRequest struct {
	Verb  Verb           `json:"verb"`
	ID    string         `json:"id"`
	Links []network.Link `json:"links,omitempty"`
	// The fault is a Toxic, takes the links Down, or meets their Calls: HTTP calls, callbacks or lookups.
	Toxic *Toxic           `json:"toxic,omitempty"`
	Down  bool             `json:"down,omitempty"`
	Calls *scenarios.Fault `json:"calls,omitempty"`
	// HeldOnly confines a toxic, or going down, to the connection that the gate with the same ID has held.
	HeldOnly bool `json:"held_only,omitempty"`
	// Lease may shorten the usual one.
	Lease time.Duration `json:"lease,omitempty"`
}

// A Toxic has Toxiproxy's own shape, with no defaults.
type Toxic struct {
	Name       string           `json:"name"`
	Type       string           `json:"type"`
	Stream     string           `json:"stream"`
	Toxicity   float32          `json:"toxicity"`
	Attributes map[string]int64 `json:"attributes"`
}

// A LinkFault is a fault on a link, as the proxy reads it back.
type LinkFault struct {
	State State `json:"state"`
	// Toxics are all that the namespace has now, whoever added them.
	Toxics []Toxic `json:"toxics,omitempty"`
	// Down is whether this fault holds the link down.
	Down bool `json:"down,omitempty"`
	Impact
	// Exchanges counts those that met the fault. A protocol's upkeep counts only where the fault thereby kept a
	// new connection from being used.
	Exchanges int64 `json:"exchanges"`
	// Cut and Refused count the connections that going down ended, and turned away.
	Cut     int64 `json:"cut"`
	Refused int64 `json:"refused"`
	// Calls counts those that a fault on calls has met.
	Calls int `json:"calls,omitempty"`
	// StillDelaying is whether the fault's end let one of those go on early.
	StillDelaying bool `json:"still_delaying,omitempty"`
}

// An Impact is what a toxic did while it was in force.
type Impact struct {
	// Bytes were delayed, dropped, sliced or cut off. Those that went through unharmed do not count.
	Bytes int64 `json:"bytes"`
	// Hit counts the connections that the toxic did something to, and Spared those that its toxicity left out.
	Hit    int64 `json:"hit"`
	Spared int64 `json:"spared"`
	// GaveUp counts the times that a client stopped waiting on a black hole by itself.
	GaveUp int64 `json:"gave_up"`
	// Freed counts the connections that removing a black hole closed under a waiting client. It is 0 where
	// any client gave up, since the clients then have a timeout.
	Freed int64 `json:"freed"`
}

// An Effect is what the rig does to an application's container.
type Effect string

// The effects.
const (
	Kill     Effect = "kill"
	Pause    Effect = "pause"
	Ballast  Effect = "ballast"
	Throttle Effect = "throttle"
)

// Margin is the headroom that the ballast leaves when it is asked for less. The kernel charges memory in
// batches for each CPU, so with less the ballast itself could meet the limit.
const Margin = 4 << 20

// An Order is a request about a fault in one run of one container.
type Order struct {
	Verb   Verb   `json:"verb"`
	ID     string `json:"id"`
	Effect Effect `json:"effect"`
	// Pod is a UID, and Container an ID as the kubelet reports it.
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// Lease may shorten the usual one.
	Lease time.Duration `json:"lease,omitempty"`
	// Limit is the memory limit that the ballast expects, so that it can never fill a node.
	Limit    int64   `json:"limit,omitempty"`
	Headroom []int64 `json:"headroom,omitempty"`
	// Millicores is what a throttle leaves.
	Millicores int64 `json:"millicores,omitempty"`
}

// A ContainerFault is a fault in a container, as its cgroup shows it.
type ContainerFault struct {
	State State `json:"state"`
	// Exited is whether the container that the order expects has exited.
	Exited bool `json:"exited,omitempty"`
	// Processes counts the container's processes, and Stopped those that are frozen.
	Processes int `json:"processes"`
	Stopped   int `json:"stopped"`
	// Steps are the cgroup's figures after each step of the ballast.
	Steps []Cgroup `json:"steps,omitempty"`
	// OOMKills counts the pod's since the injection.
	OOMKills int `json:"oom_kills"`
	// Ballast is how many bytes are held now, and Cgroup has the figures now.
	Ballast int64  `json:"ballast"`
	Cgroup  Cgroup `json:"cgroup,omitzero"`
	// Millicores is the container's limit now, and UsualMillicores what it was. Each is 0 for no limit.
	Millicores      int64 `json:"millicores,omitempty"`
	UsualMillicores int64 `json:"usual_millicores,omitempty"`
	// Throttled counts the periods since the injection in which the container ran out of its time.
	Throttled int64 `json:"throttled,omitempty"`
}

// Cgroup holds a container's memory figures, in bytes.
type Cgroup struct {
	Version int `json:"version"`
	// Limit is 0 where there is none.
	Limit int64 `json:"limit"`
	Usage int64 `json:"usage"`
	// WorkingSet is the usage without inactive file pages, as the kubelet counts it.
	WorkingSet int64 `json:"working_set"`
}

// Headroom is how much more the container can allocate.
func (c Cgroup) Headroom() int64 { return c.Limit - c.WorkingSet }
