package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/fixture"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Session opens an experiment, or gives the one that is open already.
func (r *Run) Session(ctx context.Context, e api.ExperimentID) (*experiment.Session, error) {
	defer r.working.lock("session " + e.Name())()
	r.mu.Lock()
	session := r.sessions[e.Name()]
	r.mu.Unlock()
	if session != nil {
		return session, nil
	}
	config, err := r.experimentConfig(ctx, e)
	if err != nil {
		return nil, err
	}
	env, err := r.environment(ctx, e, &config)
	if err != nil {
		return nil, err
	}
	if session, err = experiment.Open(config, env); err != nil {
		env.Close()
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions == nil {
		r.sessions = map[string]*experiment.Session{}
	}
	r.sessions[e.Name()] = session
	return session, nil
}

// environment is a namespace, or in a rehearsal the scenario's fixture, which also keeps the time.
func (r *Run) environment(ctx context.Context, e api.ExperimentID, config *experiment.Config) (experiment.Environment, error) {
	if !r.Request.Rehearse {
		return r.lab(ctx, e)
	}
	f, err := fixture.Load(filepath.Join(r.source(), r.Request.Dir), config.Rules)
	if err != nil {
		r.Log(store.HarnessLog).Print(err.Error())
		return nil, verdict.Found(verdict.FixtureOutdated, "scenario %s has no fixture that fits it", e.Scenario)
	}
	return f.Replay(config, r.Request.Contract), nil
}

func (r *Run) experimentConfig(ctx context.Context, e api.ExperimentID) (config experiment.Config, err error) {
	loaded, err := r.project(ctx)
	if err != nil {
		return config, err
	}
	s := scenarioNamed(loaded, e.Scenario)
	if s.Name == "" {
		return config, fmt.Errorf("the contract has no scenario %q", e.Scenario)
	}
	config = experiment.Config{Rules: r.rulesFor(loaded.Project, s), Control: e.Control, Record: r.recordPath(e)}
	for alias, name := range judge.Operations(s) {
		for _, plain := range loaded.Project.Operations[name].Plain {
			config.Policy.Plain = append(config.Policy.Plain, field.Join(alias, plain))
		}
	}
	if s.Fault != nil && s.Fault.Pod != "" {
		victim, err := expr.Compile(s.Fault.Pod)
		if err != nil {
			return config, err
		}
		config.Victim, config.Policy.Named = s.Fault.Pod, victim.Strings()
	}
	if config.Policy.Key, err = home.Key(r.Path("work", "hash.key")); err != nil {
		return config, err
	}
	config.Journal, err = r.journal(e)
	return config, err
}

func (r *Run) recordPath(e api.ExperimentID) string {
	return r.Path("work", "records", e.Name()+".json")
}

func (r *Run) journal(e api.ExperimentID) (experiment.JournalFile, error) {
	key, err := r.machine.Home.JournalKey()
	return experiment.JournalFile{Path: r.Path("journals", r.Run+"."+e.Name()+".json"), Run: r.Run, Experiment: e.Name(), Key: key}, err
}

// Judge closes an experiment's record. After a failed rollback, it marks the environment to be kept.
func (r *Run) Judge(ctx context.Context, e api.ExperimentID, known verdict.Findings) (api.ExperimentResult, error) {
	// This comes first, so that the environment is kept even if nothing can be judged.
	if known.Has(verdict.RollbackFailed) {
		if err := r.Keep(e.Namespace()); err != nil {
			return api.ExperimentResult{}, err
		}
	}
	session, err := r.Session(ctx, e)
	if err != nil {
		return api.ExperimentResult{}, err
	}
	result, err := session.Judge(ctx, known)
	if err != nil {
		return result, err
	}
	if result.Verdict != verdict.Passed && !slices.Contains(result.Codes, verdict.Cancelled) {
		r.diagnose(ctx, e.Name(), session)
	}
	if slices.Contains(result.Codes, verdict.RollbackFailed) {
		err = r.Keep(e.Namespace())
		r.release(e)
	}
	if result.Verdict == verdict.Failed {
		err = errors.Join(err, r.RecordAttempt(verdict.Failed, result.Codes))
	}
	return result, err
}

// TeardownExperiment asks for an experiment's namespace to go. The run's teardown confirms that it went.
func (r *Run) TeardownExperiment(ctx context.Context, e api.ExperimentID) error {
	session, err := r.Session(ctx, e)
	if err != nil {
		return err
	}
	defer r.release(e)
	return r.unlessClusterStopped(ctx, session.Teardown(ctx))
}

func (r *Run) release(e api.ExperimentID) {
	r.mu.Lock()
	session := r.sessions[e.Name()]
	delete(r.sessions, e.Name())
	r.mu.Unlock()
	if session != nil {
		session.Close()
	}
}

// record is nil for an experiment that never began.
func (r *Run) record(e api.ExperimentID) (*evidence.Record, error) {
	record, _, err := disk.Load[*evidence.Record](r.recordPath(e))
	return record, err
}
