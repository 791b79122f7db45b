package api

import "time"

// An Assignment ties a run to the machine that admitted it.
type Assignment struct {
	Run     string `json:"run"`
	Machine string `json:"machine"`
	// LostAfter is how long the run waits for the machine to take an activity, or 0 for no limit.
	LostAfter time.Duration `json:"lost_after"`
	// Searchable says that Temporal knows our search attributes.
	Searchable bool   `json:"searchable,omitempty"`
	Link       string `json:"link,omitempty"`
	// UpdateEvery is 0 where Telegram is not set up.
	UpdateEvery time.Duration `json:"update_every,omitempty"`
	// Statuses says that GitHub gets this commit's status.
	Statuses bool `json:"statuses,omitempty"`
}

// FetchInput asks a machine for one chunk of a run's evidence.
type FetchInput struct {
	Run     string `json:"run"`
	Machine string `json:"machine"`
	Offset  int    `json:"offset"`
}

// A Chunk is one piece of a run's evidence.
type Chunk struct {
	Data      []byte `json:"data"`
	Last      bool   `json:"last,omitempty"`
	PublicKey []byte `json:"public_key"`
}
