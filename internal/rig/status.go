package rig

import (
	"net/netip"
	"time"
)

// A RecountRequest makes the witnesses count from zero, and empties the traffic record. A request that names an
// earlier pass changes nothing.
type RecountRequest struct {
	Pass string `json:"pass"`
}

// Status is all that an observation needs from the rig. Its size does not grow with the number of calls.
type Status struct {
	Witnesses map[string]Tally `json:"witnesses,omitempty"`
	// Holding is whether a gate is holding an exchange.
	Holding bool `json:"holding,omitempty"`
	// OOMKills has an entry for every pod that the namespace has had, by its UID.
	OOMKills map[string]OOMKills `json:"oom_kills,omitempty"`
}

// A Tally is what one witness has counted in this pass.
type Tally struct {
	// Calls counts a call as soon as its headers are in.
	Calls int `json:"calls"`
	// Duplicates counts the effects that had the identity of an earlier one.
	Duplicates int `json:"duplicates"`
	// Callers counts calls by the calling pod's UID.
	Callers map[string]int `json:"callers,omitempty"`
	// Figures holds the other counts that are above zero, each under the end of its field's name.
	Figures map[string]int `json:"figures,omitempty"`
	// Distrusted is whether a client has refused the witness's certificate.
	Distrusted bool `json:"distrusted,omitempty"`
	// Arriving counts the calls whose identity is still waiting for a slow body.
	Arriving int `json:"arriving,omitempty"`
	// Unidentified is the first call that had no identity.
	Unidentified *Unidentified `json:"unidentified,omitempty"`
}

// Unidentified says why a call had no identity, in words that hold nothing of the call.
type Unidentified struct {
	// Call counts from 1.
	Call   int    `json:"call"`
	Reason string `json:"reason"`
}

// OOMKills are one pod's, as the kernel counts them.
type OOMKills struct {
	Workload string `json:"workload"`
	Total    int    `json:"total,omitempty"`
	// Whole is true on cgroup v2, where the pod's own cgroup counts for all the containers that it ever had.
	Whole bool `json:"whole,omitempty"`
	// Containers has the count of each container that was watched, by its ID. Only cgroup v1 needs it.
	Containers map[string]int `json:"containers,omitempty"`
}

// An ActivityRequest asks what each pod has done within the last while.
type ActivityRequest struct {
	Within time.Duration `json:"within"`
}

// Activity is what one pod has done.
type Activity struct {
	// Partners are the pods, by UID, and the other callees with which it had more than a protocol's upkeep.
	Partners []string `json:"partners,omitempty"`
	// Probed is whether the harness has connected to it.
	Probed bool `json:"probed,omitempty"`
}

// A Routing is one port of a Service, with the pods that it should lead to.
type Routing struct {
	Address  netip.AddrPort `json:"address"`
	Protocol string         `json:"protocol"`
	// Pods holds UIDs.
	Pods []string `json:"pods"`
	// Sticky is whether the Service sends one client to the same pod each time.
	Sticky bool `json:"sticky,omitempty"`
}
