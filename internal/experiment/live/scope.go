package live

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/experiment/probe"
)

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
