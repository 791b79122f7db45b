package live

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/probe"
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
	// Token authenticates us to the rig, and Instance is the rig process that watches the namespace.
	Token    string `json:"token"`
	Instance string `json:"instance,omitempty"`

	// Pass is the current pass, and Zero is where the workloads' counters stood when it began.
	Pass evidence.Event `json:"pass,omitempty"`
	Zero field.Set      `json:"zero,omitempty"`
	// Operations is keyed by alias. The scenario's own operation has the empty one.
	Operations map[string]*operation `json:"operations"`
	// Actions is false for an action that was sent, and true once it was answered.
	Actions map[string]bool `json:"actions"`
	// ActionFields are the fields of the do, inject and restore probes.
	ActionFields field.Set `json:"action_fields,omitempty"`
	Early        early     `json:"early,omitzero"`
	// WasHolding says of each gate whether it held a call just before its injection.
	WasHolding map[string]bool `json:"was_holding,omitempty"`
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
		s = state{Token: config.Token, Operations: map[string]*operation{}, Actions: map[string]bool{}}
		s.Ref = kube.Ref{ClusterUID: config.ClusterUID, Name: config.Namespace, Owner: config.Owner}
	}
	if s.WasHolding == nil {
		s.WasHolding = map[string]bool{}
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

// A storedScope is a probe.Scope in the form that the state file keeps.
type storedScope struct {
	Unique string       `json:"unique,omitempty"`
	Memory probe.Memory `json:"memory,omitzero"`

	// open is nil until this process first needs the scope.
	open *probe.Scope
}

// capture copies what the probes have saved, so that it can be written.
func (s *storedScope) capture() {
	if s.open != nil {
		s.Memory = s.open.Memory()
	}
}

// early is the scope of the actions that come before the scenario's own operation has started.
type early struct {
	storedScope
	// Injected is true if a custom fault's inject probes were among those actions.
	Injected bool `json:"injected,omitempty"`
}

// scope returns the scope that an operation's probes share. Actions use that of the scenario's own operation.
func (ops *operations) scope(s *state, alias string) *probe.Scope {
	stored := &s.Early.storedScope
	if o := s.Operations[alias]; o != nil {
		stored = &o.storedScope
	}
	if stored.Unique == "" {
		stored.Unique = "u" + strings.ToLower(rand.Text()[:11])
	}
	if stored.open == nil {
		stored.open = ops.ns.newScope(stored.Unique, stored.Memory)
	}
	return stored.open
}

// restoreScope gives a custom fault's restore probes all that its inject probes had, and what was saved since.
// Where both saved the same name, the inject probe's value wins, since it describes what must be undone.
func (ops *operations) restoreScope(s *state) *probe.Scope {
	current := ops.scope(s, "")
	if !s.Early.Injected {
		return current
	}
	since, before := current.Memory(), s.Early.Memory
	return ops.ns.newScope(s.Early.Unique, probe.Memory{
		Saved: since.Saved.With("", before.Saved), Cookies: slices.Concat(since.Cookies, before.Cookies),
	})
}
