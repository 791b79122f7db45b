package rig

import "time"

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
