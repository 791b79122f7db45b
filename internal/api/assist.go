package api

// The worker that took a run leads its search, and others that have room assist it. What quotes the application, such as
// an image or a trial's traffic, passes between them directly and not through Temporal.

// A Peer is a worker as other workers know it.
type Peer struct {
	// Address is empty for one that does not listen.
	Address string `json:"address,omitempty"`
	// Key is the fingerprint of its public key.
	Key string `json:"key"`
}

// An Invitation asks any one worker to assist a search. A run's invitations are numbered from 1.
type Invitation struct {
	Run     string  `json:"run"`
	Number  int     `json:"number"`
	Lead    Peer    `json:"lead"`
	Request Request `json:"request"`
}

// A Place is a machine on which trials can run, and how many it has room for.
type Place struct {
	Assignment    Assignment `json:"assignment"`
	Parallel      int        `json:"parallel"`
	MaxNamespaces int        `json:"max_namespaces"`
}
