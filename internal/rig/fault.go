package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"time"
)

// A LinkRequest acts on a fault on a link. Only Inject uses Toxic, Down and Lease.
type LinkRequest struct {
	Verb  Verb   `json:"verb"`
	ID    string `json:"id"`
	Link  string `json:"link"`
	Toxic *Toxic `json:"toxic,omitempty"`
	Down  bool   `json:"down,omitempty"`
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
	// Toxics are all that the link has now, whoever added them.
	Toxics []Toxic `json:"toxics,omitempty"`
	// Down is whether this fault holds the link down.
	Down bool `json:"down,omitempty"`
	Impact
	// Cut and Refused count the connections that going down ended, and turned away.
	Cut     int64 `json:"cut"`
	Refused int64 `json:"refused"`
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

// An Effect is what the rig does inside an application's container. Each is a subcommand.
type Effect string

// The effects.
const (
	Kill    Effect = "kill"
	Pause   Effect = "pause"
	Ballast Effect = "ballast"
)

// Margin is the headroom that the ballast leaves when it is asked for less. The kernel charges memory in
// batches for each CPU, and the ballast's holder needs a little to answer renewals.
const Margin = 4 << 20

// A Target identifies a container from inside, where its ID is not known. It uses the first process, which
// changes when the container restarts.
type Target struct {
	PodUID string `json:"pod_uid"`
	PID    int    `json:"pid"`
	// Started tells two processes with one PID apart. It is in clock ticks since boot.
	Started uint64 `json:"started"`
}

// An Order is a request about a fault inside a container. It is sent by exec, or to the fault's holder, which is
// the process that stays in the container to enforce the lease.
type Order struct {
	Verb   Verb   `json:"verb"`
	ID     string `json:"id"`
	Target Target `json:"target"`
	// Lease may shorten the usual one.
	Lease time.Duration `json:"lease,omitempty"`
	// Limit is the memory limit that the ballast expects, so that it can never fill a node.
	Limit    int64   `json:"limit,omitempty"`
	Headroom []int64 `json:"headroom,omitempty"`
	// TokenHash goes to a holder as it starts, and Token with every later order.
	TokenHash string `json:"token_hash,omitempty"`
	Token     string `json:"token,omitempty"`
}

// A ContainerFault is a fault inside a container, as measured there.
type ContainerFault struct {
	State State `json:"state"`
	// Exited is whether the container that the order expects has exited.
	Exited bool `json:"exited,omitempty"`
	// Processes counts the live processes that a pause has signalled, and Stopped those that are stopped now.
	Processes int `json:"processes"`
	Stopped   int `json:"stopped"`
	// Steps are the cgroup's figures after each step of the ballast.
	Steps []Cgroup `json:"steps,omitempty"`
	// Ballast is how many bytes are held now, and Cgroup has the figures now.
	Ballast int64  `json:"ballast"`
	Cgroup  Cgroup `json:"cgroup,omitzero"`
}

// Cgroup holds a container's memory figures, in bytes.
type Cgroup struct {
	Version int `json:"version"`
	// Limit is 0 where there is none.
	Limit int64 `json:"limit"`
	Usage int64 `json:"usage"`
	// WorkingSet is the usage without inactive file pages, as the kubelet counts it.
	WorkingSet int64 `json:"working_set"`
	OOMKills   int   `json:"oom_kills"`
}

// Headroom is how much more the container can allocate.
func (c Cgroup) Headroom() int64 { return c.Limit - c.WorkingSet }

// Command is what to exec in the container. It prints a Reply with a ContainerFault.
func (o Order) Command(effect Effect) []string {
	o.Token = ""               // the API server logs commands
	text, _ := json.Marshal(o) // strings and numbers always encode
	return []string{Installed, string(effect), string(text)}
}

// Send gives the order to a holder, which answers one order on each connection. Unlike an exec, this
// starts no process in a container that may have no memory left for one.
func (o Order) Send(ctx context.Context, conn net.Conn) (ContainerFault, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := json.NewEncoder(conn).Encode(o); err != nil {
		return ContainerFault{}, fmt.Errorf("send %s to the holder: %w", o.Verb, err)
	}
	return readReply[ContainerFault](conn)
}

// IdentifyCommand prints a Reply with the container's Target.
func IdentifyCommand() []string { return []string{Installed, "identify"} }

// Peers says, for each address, how long ago a pod last had TCP traffic with it.
type Peers map[netip.Addr]time.Duration

// PeersCommand prints a Reply with the pod's Peers.
func PeersCommand() []string { return []string{Installed, "peers"} }

// CgroupCommand prints a Reply with the container's Cgroup.
func CgroupCommand() []string { return []string{Installed, "cgroup"} }
