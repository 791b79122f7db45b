package rig

import "time"

// A PartitionRequest acts on a partition. Only Inject uses more than the ID.
type PartitionRequest struct {
	Verb Verb   `json:"verb"`
	ID   string `json:"id"`
	// Victim is a pod's UID.
	Victim string `json:"victim,omitempty"`
	// From lists the workloads on the other side. With none, that is everything but the node.
	From []string `json:"from,omitempty"`
	// Inbound and Outbound say which of the victim's packets are dropped.
	Inbound  bool `json:"inbound,omitempty"`
	Outbound bool `json:"outbound,omitempty"`
	// Lease may shorten the usual one.
	Lease time.Duration `json:"lease,omitempty"`
}

// A Partition is as the kernel and the rig's own packets show it.
type Partition struct {
	State State `json:"state"`
	// Dropped counts the application's packets.
	Dropped int `json:"dropped"`
	// Others counts the pods on the other side. Read and Restore send one packet each way between the victim and each
	// of them, and count those that are delivered.
	Others       int `json:"others"`
	DeliveredIn  int `json:"delivered_in"`
	DeliveredOut int `json:"delivered_out"`
}
