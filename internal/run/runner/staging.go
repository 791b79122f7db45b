package runner

import (
	"context"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster/health"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// staging stands for the namespace of the deploy and e2e stages. No scenario can have its name.
func (r *Run) staging() api.ExperimentID {
	return api.ExperimentID{Run: r.Run, Scenario: "stage.e2e"}
}

type stageWork func(*live.Namespace) (api.StageResult, error)

// runStageOnce runs a stage in the staging namespace, or returns its saved result. The pods' logs are
// fetched only when a red outcome is safe on disk, since that takes long enough to be interrupted.
func (r *Run) runStageOnce(ctx context.Context, stage evidence.StageName, work stageWork) (api.StageResult, error) {
	check, err := r.once(ctx, stage, func() (api.StageResult, error) { return r.runMonitored(ctx, stage, work) })
	if len(check.Findings) > 0 {
		if l, err := r.namespace(ctx, r.staging()); err == nil {
			defer l.Close()
			r.diagnose(ctx, string(evidence.Deploy), l)
		}
	}
	return check, err
}

// runMonitored blames the candidate only if our own machinery answered throughout the stage.
func (r *Run) runMonitored(ctx context.Context, stage evidence.StageName, work stageWork) (api.StageResult, error) {
	// A retry finds the namespace as an outage in the first attempt left it, so the window includes that attempt.
	first, _ := r.stagesBegan.LoadOrStore(stage, time.Now())
	began := first.(time.Time)
	l, err := r.namespace(ctx, r.staging())
	if err != nil {
		return api.StageResult{}, err
	}
	defer l.Close()
	worker := health.NewMonitor(health.Worker(time.Second))
	defer worker.Watch()()
	check, err := work(l)
	if err != nil || len(check.Findings) == 0 {
		return check, r.unlessClusterStopped(ctx, err)
	}
	return withholdBlame(check, slices.Concat(worker.Outages(ctx, began), l.Outages(ctx, began))), nil
}

// withholdBlame leaves a refusal as it is, since no outage can cause one.
func withholdBlame(check api.StageResult, outages []evidence.Outage) api.StageResult {
	if len(outages) == 0 {
		return check
	}
	check.FailedTests = nil
	for i, finding := range check.Findings {
		if finding.Code.Verdict() != verdict.Refused {
			check.Findings[i] = outages[0].Excuse(finding)
		}
	}
	return check
}

// unlessClusterStopped turns an error into an answer where the run's cluster is gone, since no retry could help.
func (r *Run) unlessClusterStopped(ctx context.Context, err error) error {
	if _, known := verdict.AsFinding(err); known || err == nil {
		return err
	}
	g, found, _ := disk.Load[ground](r.Path(groundFile))
	if running, findErr := r.standing(ctx, g); !found || running || findErr != nil {
		return err
	}
	r.Log(store.HarnessLog).Print(err.Error())
	return verdict.Found(verdict.ClusterUnhealthy, "the cluster has stopped")
}
