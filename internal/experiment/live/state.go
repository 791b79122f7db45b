package live

import (
	"bytes"
	"encoding/json"
	"sync"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// state is what must survive the process.
type state struct {
	Ref     kube.Ref     `json:"ref"`
	History kube.History `json:"history"`
	// Deployed is true once everything has been ready. Preflight checks that it still is.
	Deployed bool `json:"deployed,omitempty"`
	// Token authenticates us to the rig, and Instance is the rig process that preflight pinned.
	Token    string `json:"token"`
	Instance string `json:"instance,omitempty"`

	// Pass is the current pass, and Zero is where the workloads' counters stood when it began.
	Pass evidence.Event `json:"pass,omitempty"`
	Zero field.Set      `json:"zero,omitempty"`
	// OOMKills holds each container's cgroup counter, by workload and container ID.
	OOMKills map[string]map[string]int `json:"oom_kills"`
	// Operations is keyed by alias. The scenario's own operation has the empty one.
	Operations map[string]*operation `json:"operations"`
	// Actions is false for an action that was sent, and true once it was answered.
	Actions map[string]bool `json:"actions"`
	// ActionFields are the fields of the do, inject and restore probes.
	ActionFields field.Set `json:"action_fields,omitempty"`
	Early        early     `json:"early,omitzero"`
	// GateWasHolding is whether the gate held a call just before the injection.
	GateWasHolding *bool `json:"gate_was_holding,omitempty"`
}

// A store keeps the state in memory and in its file.
type store struct {
	path string

	mu      sync.Mutex
	state   state
	written []byte
}

func openStore(config Config) (*store, error) {
	s, found, err := disk.Load[state](config.State)
	if !found {
		s = state{Token: config.Token, OOMKills: map[string]map[string]int{}, Operations: map[string]*operation{}, Actions: map[string]bool{}}
		s.Ref = kube.Ref{ClusterUID: config.ClusterUID, Name: config.Namespace, Owner: config.Owner}
	}
	for _, o := range s.Operations {
		o.abandon()
	}
	return &store{path: config.State, state: s}, err
}

// read copies the state. Its maps are shared, so they may be used only inside locked or change.
func (st *store) read() (s state) {
	st.locked(func(current *state) { s = *current })
	return s
}

// locked gives access to the state in memory. What it alters reaches the disk with the next change.
func (st *store) locked(use func(*state)) {
	st.mu.Lock()
	defer st.mu.Unlock()
	use(&st.state)
}

// change alters the state, and returns once it is on disk with all that the probes have saved so far.
func (st *store) change(alter func(*state)) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	alter(&st.state)
	st.state.Early.capture()
	for _, o := range st.state.Operations {
		o.capture()
	}
	data, err := json.Marshal(st.state)
	if err != nil || bytes.Equal(data, st.written) {
		return err
	}
	if err = disk.Save(st.path, json.RawMessage(data)); err == nil {
		st.written = data
	}
	return err
}
