// Package pipeline does each stage's work on the machine that holds a run. All that a run has done is
// on disk, so any call may be repeated, also by the process that replaces a crashed one.
package pipeline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Machine is one installation, and the runs that it holds.
type Machine struct {
	Home home.Home
	ID   string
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
	id, err := h.ID()
	if err != nil {
		return nil, fmt.Errorf("open %s: %w; set %s to a directory that you can write", h.Dir, err, home.Variable)
	}
	return &Machine{Home: h, ID: id, Progress: progress, deploying: make(chan struct{}, deploysAtOnce()), runs: map[string]*Run{}}, nil
}

// A Claim is a run that this machine has taken.
type Claim struct {
	Run        string      `json:"run"`
	WorkflowID string      `json:"workflow_id"`
	Execution  string      `json:"execution"`
	Request    api.Request `json:"request"`
	Started    time.Time   `json:"started"`
}

// Claim takes a run. It stays unfinished until its environment is known to be gone.
func (m *Machine) Claim(claim Claim) error {
	if err := checkRunID(claim.Run); err != nil {
		return err
	}
	if err := disk.Save(m.Home.Path("runs", claim.Run, "claim.json"), claim); err != nil {
		return err
	}
	return disk.Write(m.unfinishedPath(claim.Run), nil)
}

func (m *Machine) unfinishedPath(run string) string { return m.Home.Path("unfinished", run) }

// Unfinished lists the runs that are in progress, or left something behind.
func (m *Machine) Unfinished() ([]Claim, error) { return m.claims("unfinished") }

// Runs lists every run that this machine has a record of, newest first.
func (m *Machine) Runs() ([]Claim, error) { return m.claims("runs") }

func (m *Machine) claims(dir string) ([]Claim, error) {
	entries, err := os.ReadDir(m.Home.Path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var claims []Claim
	for _, entry := range entries {
		claim, found, err := disk.Load[Claim](m.Home.Path("runs", entry.Name(), "claim.json"))
		if err != nil {
			return nil, err
		} else if found {
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b Claim) int { return b.Started.Compare(a.Started) })
	return claims, nil
}

// ErrNoSuchRun means that this machine never took the run.
var ErrNoSuchRun = errors.New("this machine has no such run; `shakedown status` lists them")

// Lookup opens a run, finished or not.
func (m *Machine) Lookup(id string) (*Run, error) {
	if err := checkRunID(id); err != nil {
		return nil, err
	}
	claim, found, err := disk.Load[Claim](m.Home.Path("runs", id, "claim.json"))
	if err != nil {
		return nil, err
	} else if !found {
		return nil, fmt.Errorf("%s: %w", id, ErrNoSuchRun)
	}
	return &Run{Claim: claim, machine: m, dir: m.Home.Path("runs", id)}, nil
}

// Run opens a run to work on it. Calls for the same run share its connections.
func (m *Machine) Run(id string) (*Run, error) {
	if _, err := os.Stat(m.unfinishedPath(id)); errors.Is(err, fs.ErrNotExist) {
		return nil, verdict.Found(verdict.Cancelled, "the run's environment has been removed")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.runs[id] == nil {
		run, err := m.Lookup(id)
		if err != nil {
			return nil, err
		}
		m.runs[id] = run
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

func checkRunID(id string) error {
	if !filepath.IsLocal(id) || strings.ContainsAny(id, `/\`) || strings.HasPrefix(id, ".") {
		return fmt.Errorf("%q: %w", id, ErrNoSuchRun)
	}
	return nil
}
