// Package runner does each stage's work on the machine that holds a run. All that a run has done is
// on disk, so any call may be repeated, also by the process that replaces a crashed one.
package runner

import (
	"io"
	"sync"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Machine is one installation, and the runs that it holds.
type Machine struct {
	*store.Store
	// Version is this program's, which the evidence names.
	Version string
	// Shared is true for a worker that takes other people's requests.
	Shared bool
	// Provider is used where a request leaves the choice open.
	Provider string
	// Temporal is an address that the candidate's commands must not reach.
	Temporal string
	// Progress is told what is being fetched.
	Progress io.Writer

	// deploying bounds how many namespaces start at once. Starting pods takes all the CPU that it can
	// get, and would starve the experiments that are being observed.
	deploying  chan struct{}
	warmClient sharedClient

	mu   sync.Mutex
	runs map[string]*Run
}

// NewMachine opens an installation.
func NewMachine(h home.Home, progress io.Writer) (*Machine, error) {
	s, err := store.Open(h)
	if err != nil {
		return nil, err
	}
	return &Machine{Store: s, Progress: progress, deploying: make(chan struct{}, deploysAtOnce()), runs: map[string]*Run{}}, nil
}

// Run opens a run to work on it. Calls for the same run share its connections.
func (m *Machine) Run(id string) (*Run, error) {
	if m.Finished(id) {
		return nil, verdict.Found(verdict.Cancelled, "the run's environment has been removed")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.runs[id] == nil {
		run, err := m.Lookup(id)
		if err != nil {
			return nil, err
		}
		m.runs[id] = m.Open(run)
	}
	return m.runs[id], nil
}

// Forget lets go of a run's connections and memory. What is on disk stays.
func (m *Machine) Forget(id string) {
	m.mu.Lock()
	run := m.runs[id]
	delete(m.runs, id)
	m.mu.Unlock()
	if run != nil {
		run.close()
	}
}

// Open prepares to work on a stored run.
func (m *Machine) Open(run *store.Run) *Run { return &Run{stored: run, machine: m} }
