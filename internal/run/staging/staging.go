// Package staging runs the deploy and e2e stages, which share one namespace and inject no fault.
package staging

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/cluster/health"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// A place is a namespace of the run, and the scenario that it is deployed for.
type place struct {
	name     string
	scenario scenarios.Scenario
}

// own is the stages' own namespace. No experiment can have its name.
var own = place{name: "stage.e2e"}

// Stages are the deploy and e2e stages of one run.
type Stages struct {
	Run     *store.Run
	Commit  *commit.Commit
	Cluster *provision.Cluster

	// began holds the time of each stage's first attempt in this process.
	began sync.Map
}

// Deploy installs the candidate for the first time, and checks that its pods run exactly the images that were built.
func (s *Stages) Deploy(ctx context.Context, first api.ExperimentID) (api.StageResult, error) {
	at, err := s.choosePlace(ctx, first)
	if err != nil {
		return api.StageResult{}, err
	}
	return s.runOnce(ctx, evidence.Deploy, at, func(namespace *live.Namespace) (api.StageResult, error) {
		findings, err := namespace.Deploy(ctx)
		if err != nil || len(findings) > 0 {
			return api.StageResult{Findings: findings}, err
		}
		if _, err := namespace.Preflight(ctx); err != nil {
			return api.StageResult{}, err
		}
		copies, err := namespace.Copies(ctx)
		return api.StageResult{Copies: copies}, err
	})
}

// choosePlace saves a deployment where it can. With no e2e tests nothing touches the namespace, so it is as new to the
// first experiment, provided that this wants the candidate as it is.
func (s *Stages) choosePlace(ctx context.Context, first api.ExperimentID) (place, error) {
	loaded, err := s.Commit.Load(ctx)
	if err != nil || len(loaded.Project.E2E) > 0 || first.Scenario == "" {
		return own, err
	}
	scenario, err := s.Commit.Scenario(ctx, first.Scenario)
	if err != nil || !commit.DeploysUnchanged(scenario) {
		return own, err
	}
	return place{name: first.Name(), scenario: scenario}, nil
}

// E2E runs the project's end-to-end tests against what Deploy installed.
func (s *Stages) E2E(ctx context.Context) (api.StageResult, error) {
	return s.runOnce(ctx, evidence.E2E, own, func(namespace *live.Namespace) (api.StageResult, error) {
		loaded, err := s.Commit.Load(ctx)
		if err != nil || len(loaded.Project.E2E) == 0 {
			return api.StageResult{}, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		lasts := 10 * time.Minute
		for _, command := range loaded.Project.E2E {
			lasts += command.Timeout.Std()
		}
		access, err := namespace.Expose(ctx, lasts)
		if err != nil {
			return api.StageResult{}, err
		}
		return s.Commit.RunCommands(ctx, evidence.E2E, verdict.E2EFailed, loaded.Project.E2E, sandbox.Command{
			Env: access.Env, Ports: access.Ports, Files: map[string][]byte{"KUBECONFIG": access.Kubeconfig}, Secrets: namespace.Secrets(),
		})
	})
}

// Undeploy deletes the namespace, to make room for the experiments.
func (s *Stages) Undeploy(ctx context.Context) error {
	namespace, err := s.open(ctx, own)
	if err != nil {
		return err
	}
	defer namespace.Close()
	return namespace.Teardown(ctx)
}

func (s *Stages) open(ctx context.Context, at place) (*live.Namespace, error) {
	deployment, err := s.Commit.Deployment(ctx, at.scenario, false)
	if err != nil {
		return nil, err
	}
	config, err := s.Cluster.Namespace(at.name, deployment)
	if err != nil {
		return nil, err
	}
	config.Deployment.Log = s.Run.Log(string(evidence.Deploy))
	return live.OpenNamespace(config)
}

type work func(*live.Namespace) (api.StageResult, error)

// runOnce runs a stage in the namespace, or returns its saved result. It fetches the pods' logs only after
// a failure is safe on disk, because fetching takes long enough to be interrupted.
func (s *Stages) runOnce(ctx context.Context, stage evidence.StageName, at place, do work) (api.StageResult, error) {
	result, err := s.Run.Stage(ctx, stage, func() (api.StageResult, error) { return s.runMonitored(ctx, stage, at, do) })
	if len(result.Findings) > 0 {
		if namespace, err := s.open(ctx, at); err == nil {
			defer namespace.Close()
			s.Run.SavePodLogs(ctx, string(evidence.Deploy), namespace.Logs)
		}
	}
	return result, err
}

// runMonitored blames the candidate only if the worker and the cluster were healthy throughout the stage.
func (s *Stages) runMonitored(ctx context.Context, stage evidence.StageName, at place, do work) (api.StageResult, error) {
	// A retry finds the namespace as an outage in the first attempt left it, so the window includes that attempt.
	first, _ := s.began.LoadOrStore(stage, time.Now())
	began := first.(time.Time)
	namespace, err := s.open(ctx, at)
	if err != nil {
		return api.StageResult{}, err
	}
	defer namespace.Close()
	worker := health.NewMonitor(health.Worker(time.Second))
	defer worker.Watch()()
	result, err := do(namespace)
	if err != nil || len(result.Findings) == 0 {
		return result, s.Cluster.Explain(ctx, err)
	}
	return withholdBlame(result, slices.Concat(worker.Outages(ctx, began), namespace.Outages(ctx, began))), nil
}

// withholdBlame makes findings inconclusive after an outage. A refusal stands, since no outage can cause one.
func withholdBlame(result api.StageResult, outages []evidence.Outage) api.StageResult {
	if len(outages) == 0 {
		return result
	}
	result.FailedTests = nil
	for i, finding := range result.Findings {
		if finding.Code.Verdict() != verdict.Refused {
			result.Findings[i] = outages[0].Excuse(finding)
		}
	}
	return result
}
