package lab

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/evidence"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/field"
	"github.com/shakedown/shakedown/internal/manifest"
	"github.com/shakedown/shakedown/internal/probe"
	"github.com/shakedown/shakedown/internal/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// Begin forgets earlier operations, and counts from here.
func (l *Lab) Begin(ctx context.Context, pass evidence.Event) error {
	if err := l.connect(ctx); err != nil {
		return err
	}
	if l.read().Pass != pass {
		if err := l.rig.Recount(ctx, string(pass)); err != nil {
			return err
		}
		zero := l.workloadCounters()
		err := l.change(func(s *state) {
			s.Pass, s.Zero = pass, zero
			s.Operations, l.scopes = map[string]*operation{}, map[string]*probe.Scope{}
		})
		if err != nil {
			return err
		}
	}
	if gate := l.config.Scenario.Gate; l.gated() {
		return l.rig.Arm(ctx, gateID, gate.Witness, gate.Call)
	}
	return nil
}

// Observe asks the application first and the witnesses after it, so the count of calls is never behind
// what the application says it has done.
func (l *Lab) Observe(ctx context.Context, look experiment.Look) (field.Set, error) {
	if err := l.connect(ctx); err != nil {
		return nil, err
	}
	var application, witnessed field.Set
	var group errgroup.Group
	group.Go(func() (err error) {
		if application, err = l.observeOperations(ctx); err == nil {
			witnessed, err = l.observeWitnesses(ctx)
		}
		return err
	})
	if look.Thorough {
		l.readOOMCounters(ctx, &group)
	}
	if err := group.Wait(); err != nil {
		return nil, l.blame(ctx, err)
	}
	history := l.namespace.History()
	if history.Gaps > 0 {
		return nil, verdict.Found(verdict.ObservationGap, "some of the pods' events were lost, so restarts may have gone uncounted")
	}
	return application.With("", witnessed).With("", l.observeWorkloads()), l.change(func(s *state) { s.History = history })
}

// blame looks for a changed target behind an error, which no retry would mend.
func (l *Lab) blame(ctx context.Context, err error) error {
	if _, known := verdict.AsFinding(err); known {
		return err
	}
	if finding, known := verdict.AsFinding(l.namespace.Verify(ctx)); known {
		return finding
	}
	pod, exists := l.namespace.Pod(manifest.RigName)
	if l.namespace.Live() && (!exists || slices.ContainsFunc(pod.Status.ContainerStatuses, hasStopped)) {
		return verdict.Found(verdict.TargetChanged, "the rig stopped, and lost its counts and its faults")
	}
	return err
}

func hasStopped(c corev1.ContainerStatus) bool {
	return c.RestartCount > 0 || c.State.Terminated != nil
}

// explain tells the local log why a probe's fields are unknown, whenever the reason changes.
func (l *Lab) explain(ctx context.Context, what string, p scenarios.Probe, fields field.Set, err error) {
	reason := "all of its fields are known"
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Fields)), func(name string) bool { _, known := fields[name]; return known })
	if err != nil {
		reason = err.Error()
	} else if len(missing) > 0 {
		reason = "its answer has no value for " + strings.Join(missing, ", ")
	}
	if ctx.Err() != nil {
		return
	}
	if last, _ := l.explained.Swap(what, reason); last != reason {
		fmt.Fprintf(l.config.Deployment.Log, "%s: %s\n", what, reason)
	}
}

func workloadsOf(objects manifest.Objects) []scenarios.Workload {
	var workloads []scenarios.Workload
	for _, w := range objects.Workloads() {
		workloads = append(workloads, w.Workload)
	}
	return workloads
}
