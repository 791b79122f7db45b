package worker

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/run/retention"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/workflows/execution"
)

// A janitor removes what a worker's runs leave: kept environments whose time is up, and whatever exceeds the retention.
type janitor struct {
	machine  *runner.Machine
	temporal client.Client
	// seen is when a run had last begun or finished, as of the last pruning.
	seen time.Time
}

// thoroughEvery is how often all is weighed. A file dates that, since a local worker may live for only one run.
const thoroughEvery = time.Hour

func (j *janitor) round(ctx context.Context) {
	j.expire(ctx)
	stamp := j.machine.Home.Path("pruned")
	changed, thorough := modified(j.machine.UnfinishedMark("")), time.Since(modified(stamp)) > thoroughEvery
	if changed.Equal(j.seen) && !thorough {
		return
	}
	j.seen = changed
	err := j.prune(ctx, thorough)
	if thorough && ctx.Err() == nil {
		err = errors.Join(err, touch(stamp))
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("could not prune the installation", "error", err)
	}
}

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// touch does not bring back a home that has been removed.
func touch(path string) error { return os.WriteFile(path, nil, 0o600) }

func (j *janitor) prune(ctx context.Context, thorough bool) error {
	settings, err := j.machine.Home.Settings()
	if err != nil {
		return err
	}
	pruner := retention.Pruner{Policy: retention.PolicyOf(settings.Retention), Store: j.machine.Store, Clusters: j.machine.Clusters, Now: time.Now()}
	if pruner.InUse, err = execution.InUse(ctx, j.temporal); err != nil {
		return err
	}
	prune := pruner.AfterRun
	if thorough {
		prune = pruner.All
	}
	freed, err := prune(ctx)
	if j.machine.Shared { // a shared Temporal has its own operator, and its own retention
		return err
	}
	return errors.Join(err, execution.Forget(ctx, j.temporal, freed.Runs))
}

func (j *janitor) expire(ctx context.Context) {
	for _, run := range j.machine.Expiring() {
		if time.Now().Before(run.Expires()) {
			continue
		}
		info, err := execution.Describe(ctx, j.temporal, run.WorkflowID, run.Execution)
		if err == nil && !execution.IsRunning(info) {
			err = j.machine.Discard(ctx, run.Run)
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not remove a kept environment", "run", run.Run, "error", err)
		}
	}
}
