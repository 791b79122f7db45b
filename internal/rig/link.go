package rig

import "time"

// A LinkRequest names a fault on a link. Toxic, Down and Lease belong to Inject.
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
	// Bytes entered the toxic, in its direction, while it was in force.
	Bytes int64 `json:"bytes"`
	// Cut and Refused count the connections that going down ended, and turned away.
	Cut     int64 `json:"cut"`
	Refused int64 `json:"refused"`
}
