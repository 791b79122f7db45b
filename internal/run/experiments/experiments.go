// Package experiments holds the open experiments of a run. Each is handed a resolved scenario, so it makes
// no difference here whether the scenario comes from the contract or was generated.
package experiments

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/fixture"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// A Spec is a resolved scenario: all that an experiment needs from its commit.
type Spec struct {
	Scenario scenarios.Scenario
	// Control selects the scenario's control.
	Control bool
	Repeat  int
	Rules   evidence.Rules
	// Plain names the fields whose text may appear in evidence.
	Plain      []string
	Deployment provision.Deployment
	// Fixtures is set in a rehearsal, which replays a fixture from this project directory and deploys nothing.
	Fixtures string
}

// A Set holds the experiments of one run that this process has open.
type Set struct {
	run     *store.Run
	cluster *provision.Cluster

	mu   sync.Mutex
	open map[api.ExperimentID]*Experiment
}

// NewSet returns a set with nothing open.
func NewSet(run *store.Run, cluster *provision.Cluster) *Set {
	return &Set{run: run, cluster: cluster, open: map[api.ExperimentID]*Experiment{}}
}

// An Experiment is a session whose outcome counts towards a run.
type Experiment struct {
	*experiment.Session
	id  api.ExperimentID
	set *Set
}

func (s *Set) id(spec Spec) api.ExperimentID {
	return api.ExperimentID{Run: s.run.Run, Scenario: spec.Scenario.Name, Control: spec.Control, Repeat: spec.Repeat}
}

// Find returns nil for an experiment that is not open.
func (s *Set) Find(id api.ExperimentID) *Experiment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id]
}

// Open begins an experiment, or resumes it where its record ends. It is idempotent.
func (s *Set) Open(spec Spec) (*Experiment, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.id(spec)
	if e := s.open[id]; e != nil {
		return e, nil
	}
	config, err := s.config(spec)
	if err != nil {
		return nil, err
	}
	env, err := s.environment(spec, &config)
	if err != nil {
		return nil, err
	}
	session, err := experiment.Open(config, env)
	if err != nil {
		env.Close()
		return nil, err
	}
	s.open[id] = &Experiment{Session: session, id: id, set: s}
	return s.open[id], nil
}

func (s *Set) config(spec Spec) (config experiment.Config, err error) {
	config = experiment.Config{Rules: spec.Rules, Control: spec.Control, Record: string(s.run.Record(s.id(spec)))}
	config.Policy.Plain = spec.Plain
	config.Victims = map[string]string{}
	for _, in := range spec.Scenario.Injections() {
		if in.Fault.Pod == "" {
			continue
		}
		victim, err := expr.Compile(in.Fault.Pod)
		if err != nil {
			return config, err
		}
		config.Victims[in.ID], config.Policy.Named = in.Fault.Pod, append(config.Policy.Named, victim.Strings()...)
	}
	if config.Policy.Key, err = home.Key(s.run.HashKey()); err != nil {
		return config, err
	}
	config.Journal, err = Journal(s.run, s.id(spec))
	return config, err
}

// Journal locates the journal of an experiment's single fault, from which those of several are derived.
func Journal(run *store.Run, id api.ExperimentID) (experiment.JournalFile, error) {
	key, err := run.Store.Home.JournalKey()
	return experiment.JournalFile{Path: run.JournalPath(id), Run: run.Run, Experiment: id.Name(), Key: key}, err
}

// environment is a namespace, or in a rehearsal the scenario's fixture, which also replaces the config's clock.
func (s *Set) environment(spec Spec, config *experiment.Config) (experiment.Environment, error) {
	if spec.Fixtures == "" {
		namespace, err := s.cluster.Namespace(s.id(spec).Name(), spec.Deployment)
		if err != nil {
			return nil, err
		}
		return live.Open(namespace, spec.Scenario)
	}
	f, err := fixture.Load(spec.Fixtures, spec.Rules)
	if err != nil {
		s.run.Log(store.HarnessLog).Print(err.Error())
		return nil, verdict.Found(verdict.FixtureOutdated, "scenario %s has no fixture that fits it", spec.Scenario.Name)
	}
	return f.Replay(config, s.run.Request.Contract), nil
}

// roomToPredeploy is twice what predeploying takes, since the estimate leaves out Jobs and init containers.
const roomToPredeploy = 4

// Predeploy readies an experiment's namespace during the deploy and e2e stages, if that cannot disturb them.
// It judges nothing: the experiment's own deploy step finishes what is left, and reports any problem.
func (s *Set) Predeploy(ctx context.Context, spec Spec) error {
	if len(spec.Deployment.Plan.Project.Egress) > 0 {
		return nil // two copies would share the outside host
	}
	config, err := s.cluster.Namespace(s.id(spec).Name(), spec.Deployment)
	if err != nil {
		return err
	}
	if room, err := config.Client.Room(ctx, spec.Deployment.Objects); err != nil || room < roomToPredeploy {
		return err
	}
	namespace, err := live.OpenNamespace(config)
	if err != nil {
		return err
	}
	defer namespace.Close()
	_, err = namespace.Deploy(ctx)
	return err
}

// Close closes every experiment, and leaves their namespaces as they are.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.open {
		e.Session.Close()
	}
	clear(s.open)
}

// Close takes the experiment out of its set, and leaves its namespace as it is.
func (e *Experiment) Close() {
	e.set.mu.Lock()
	isOpen := e.set.open[e.id] == e
	if isOpen {
		delete(e.set.open, e.id)
	}
	e.set.mu.Unlock()
	if isOpen {
		e.Session.Close()
	}
}

// Judge ends the experiment's record, notes its verdict for later runs, and marks the namespace if that is to be kept.
func (e *Experiment) Judge(ctx context.Context, known verdict.Findings) (api.ExperimentResult, error) {
	run := e.set.run
	result, err := e.Session.Judge(ctx, known)
	if err != nil {
		return result, err
	}
	// What a failed trial means is for its search to say. The note comes first, since the logs take long enough to be interrupted.
	if !e.id.Control && e.id.Trial() == 0 {
		err = run.RecordExperiment(e.id, result)
	}
	// Only the whole run can tell whether a stray call takes the pass away.
	wrong := result.Verdict != verdict.Passed && !slices.Contains(result.Codes, verdict.Cancelled) || e.Strayed()
	if wrong {
		run.SavePodLogs(ctx, e.id.Name(), e.Logs)
	}
	switch keep := run.Request.Keep; {
	case slices.Contains(result.Codes, verdict.RollbackFailed):
		err = errors.Join(err, run.Keep(e.id.Namespace()))
		e.Close()
	case wrong && keep > 0 && !e.id.Control && e.id.Trial() == 0:
		err = errors.Join(err, run.KeepUntil(e.id.Namespace(), time.Now().Add(keep)))
	}
	return result, err
}
