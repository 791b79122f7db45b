// Package runner joins the other packages under run into a machine and its runs. All that a run has done is
// on disk, so any call may be repeated, also by the process that replaces a crashed one.
package runner

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/experiments"
	"github.com/shakedown/shakedown/internal/run/peer"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/recovery"
	"github.com/shakedown/shakedown/internal/run/staging"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Machine is one installation, and the runs that this process has open.
type Machine struct {
	*store.Store
	Clusters *provision.Clusters
	// Version is this program's, which the evidence names.
	Version string
	// Shared is true for a worker that takes other people's requests.
	Shared bool
	// Temporal is an address that the candidate's commands must not reach.
	Temporal string
	// Progress is told what is being fetched.
	Progress io.Writer

	mu   sync.Mutex
	runs map[string]*Run
}

// NewMachine opens an installation.
func NewMachine(h home.Home, progress io.Writer) (*Machine, error) {
	s, err := store.Open(h)
	if err != nil {
		return nil, err
	}
	return &Machine{Store: s, Clusters: provision.New(s, progress), Progress: progress, runs: map[string]*Run{}}, nil
}

// Run opens an unfinished run to work on it. Calls for the same run share its connections.
func (m *Machine) Run(id string) (*Run, error) {
	if m.Finished(id) {
		return nil, verdict.Found(verdict.Cancelled, "the run's environment has been removed")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if run := m.runs[id]; run != nil {
		return run, nil
	}
	files, err := m.Lookup(id)
	if err != nil {
		return nil, err
	}
	run := &Run{Files: files, Cluster: m.Clusters.For(files)}
	run.Commit = commit.Of(files, commit.Host{Shared: m.Shared, Clusters: m.Clusters, Sandbox: m.SandboxConfig})
	run.Staging = &staging.Stages{Run: files, Commit: run.Commit, Cluster: run.Cluster}
	run.Experiments = experiments.NewSet(files, run.Cluster)
	m.runs[id] = run
	return run, nil
}

// Lead serves the workers that assist this machine's searches, until stop is called.
func (m *Machine) Lead(listener net.Listener, as peer.Identity) (stop func()) {
	return peer.Lead{Store: m.Store, Trial: func(ctx context.Context, id string, number int) ([]byte, error) {
		run, err := m.Run(id)
		if err != nil {
			return nil, err
		}
		return run.Trial(ctx, number)
	}}.Serve(listener, as)
}

// Discard removes the environment of a run that has ended, whether or not it was kept.
func (m *Machine) Discard(ctx context.Context, id string) error {
	run, err := m.Run(id)
	if err != nil {
		return err
	}
	defer m.Forget(id)
	return recovery.Discard(ctx, run.Files, run.Cluster)
}

// Forget releases a run's connections and memory. What is on disk stays.
func (m *Machine) Forget(id string) {
	m.mu.Lock()
	run := m.runs[id]
	delete(m.runs, id)
	m.mu.Unlock()
	if run != nil {
		run.Experiments.Close()
	}
}

// SandboxConfig hides the installation, the operator's secrets and Temporal from a project's commands.
func (m *Machine) SandboxConfig(settings home.Settings, project string) sandbox.Config {
	config := sandbox.Config{
		Project: project, Isolation: sandbox.Isolation(settings.Sandbox.Wanted()), Image: settings.Sandbox.Image, Progress: m.Progress,
		Hidden: append(settings.SecretFiles(), m.Home.Dir), ReadOnly: settings.Sandbox.ReadOnly,
		PassEnv: settings.Sandbox.Env, Ports: settings.Sandbox.Ports,
	}
	if m.Temporal != "" {
		config.Denied = []string{m.Temporal}
	}
	return config
}
