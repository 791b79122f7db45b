//go:build real

package worker

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/starter"
	"github.com/shakedown/shakedown/test/harness"
	"github.com/shakedown/shakedown/workflows/execution"
)

func TestARollingUpgradeKeepsEachRunOnItsBuild(t *testing.T) {
	temporal, ctx := harness.Temporal(t), t.Context()
	t.Setenv("TEMPORAL_ADDRESS", strings.TrimPrefix(temporal.Env, "TEMPORAL_ADDRESS="))
	s := must(starter.Connect(ctx, newMachine(t).Store, t.Output()))(t)
	defer s.Close()
	// The contract is unreviewed, so a run is refused and signed with no cluster.
	repo := harness.Relay(t, "baseline")
	qualify := func() starter.Handle {
		repo.Commit("Change nothing")
		return must(s.Start(ctx, must(starter.Resolve(ctx, newMachine(t).Home, api.Request{Repository: repo.Dir}))(t)))(t)
	}
	options := func(build string) Options {
		return Options{Build: build, Namespace: client.DefaultNamespace, Runs: 1, LostAfter: time.Hour}
	}
	await := func(h starter.Handle) api.Result { return must(s.Result(ctx, starter.Listing{Handle: h}))(t) }
	awaitBuild := func(h starter.Handle, want string) {
		harness.Eventually(t, "the run's build", func() error {
			info, err := execution.Describe(ctx, temporal, h.WorkflowID, h.Execution)
			if got := info.GetVersioningInfo().GetDeploymentVersion().GetBuildId(); got != want {
				return fmt.Errorf("got %q and %w", got, err)
			}
			return nil
		})
	}

	oldMachine, newerMachine := newMachine(t), newMachine(t)
	old := must(Start(ctx, oldMachine, temporal.Client, options("old")))(t)
	before := await(qualify())
	old.admission.Close()
	queued := qualify()
	awaitBuild(queued, "old")

	defer must(Start(ctx, newerMachine, temporal.Client, options("new")))(t).Stop()
	harness.Eventually(t, "the new build to be current", func() error {
		described, err := temporal.WorkerDeploymentClient().GetHandle(deployment).Describe(ctx, client.WorkerDeploymentDescribeOptions{})
		if current := described.Info.RoutingConfig.CurrentVersion; current == nil || current.BuildID != "new" {
			return fmt.Errorf("got %v and %w", current, err)
		}
		return nil
	})
	if signed := must(s.Evidence(ctx, before))(t); must(signed.Open())(t).ID != before.Run {
		t.Error("the old build's machine sent other evidence")
	}
	if after := await(qualify()); after.Machine != newerMachine.ID {
		t.Errorf("want a new run on the new build's machine, got %+v", after)
	}

	old.Stop()
	defer must(Start(ctx, oldMachine, temporal.Client, options("old")))(t).Stop()
	if result := await(queued); result.Machine != oldMachine.ID || !result.Signed {
		t.Errorf("want the queued run to wait for its own build, got %+v", result)
	}
}
