//go:build real

package torture

import (
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/test/harness"
)

// One rig serves all of a cluster's namespaces, so these batches hold only cases that expect to lose it.
var rigBatches = []batch{
	{group: outages, name: "rig-killed", play: loseRig(killRig), cases: append(midFault("rig-killed", true),
		changed("rig-restarted", storeSlow, planned, nil, "rig").spoilingRig().sampled().in(targets),
		changed("rig-restarted-at-last-moment", storeSlow, lastMoment, nil, "rig").spoilingRig().in(targets),
		trial{group: falsePasses, name: "witness-lost-count", scenario: finished, at: jobOver, spoilsRig: true, want: verdict.TargetChanged, says: "lost its counts"},
	)},
	{group: outages, name: "rig-deleted", play: loseRig(deleteRig), cases: midFault("rig-deleted", false)},
	{group: rollbacks, name: "rig-hangs", cold: true, play: failRollbacks, cases: []trial{{
		name: "toxic-removal-hangs", scenario: storeSlow + soon, at: aboutToRestore, spoilsRig: true, want: verdict.RollbackFailed, says: "no answer",
		meddle:    func(s *scene) { stall(s, s.run.world.rigProcess(s), harness.Patience) },
		meanwhile: func(s *scene) { harness.Must(s, syscall.Kill(s.run.world.rigProcess(s), syscall.SIGCONT)) },
	}}},
}

func midFault(prefix string, sample bool) []trial {
	during := func(name, scenario string, isInForce func(*scene)) trial {
		return trial{
			name: prefix + "-in-" + name, scenario: scenario, at: inForce, meddle: isInForce, spoilsRig: true,
			want: verdict.TargetChanged, says: "the rig restarted", inspect: faultIsGone, after: gone,
		}
	}
	pause := during("pause", paused, isFrozen)
	pause.sample = sample
	return []trial{
		pause,
		during("ballast", ballast, hasBallast),
		during("toxic", storeSlow, func(s *scene) {
			if state := s.link("fault").State; state != rig.Applied {
				s.Errorf("the toxic is %q", state)
			}
		}),
		{name: prefix + "-leaves-nothing", sample: sample, after: nothingIsLeft},
		{name: prefix + "-next-run-passes", after: nextRunPasses},
	}
}

// loseRig lets the experiments go on as soon as the rig has died, so they meet its absence as well as its successor.
func loseRig(blow func(*run)) func(*run) {
	return func(r *run) {
		r.begin()
		r.each((*scene).reach)
		old := r.world.rigPod(r.t)
		blow(r)
		until(r.t, "the rig to end", func() bool { return len(processesOf(r.t, old)) == 0 })
		r.release()
		r.conclude()
	}
}

func killRig(r *run) { harness.Must(r.t, syscall.Kill(r.world.rigProcess(r.t), syscall.SIGKILL)) }

func deleteRig(r *run) {
	pod := r.world.rigPod(r.t)
	harness.Must(r.t, r.world.CoreV1().Pods(pod.Namespace).Delete(r.t.Context(), pod.Name, metav1.DeleteOptions{}))
}

func (w *world) rigPod(t testing.TB) kube.Pod { return must(w.kube.RigPod(t.Context()))(t) }

func (w *world) rigProcess(t testing.TB) int {
	pids := processesOf(t, w.rigPod(t))
	if len(pids) != 1 {
		t.Fatalf("want the rig to be one process, got %v", pids)
	}
	return pids[0]
}

func faultIsGone(s *scene) {
	workerIsFree(s)
	if j := s.journal(); j.State() != journal.Restored || !j.Reached(journal.Activated) {
		s.Errorf("want a fault that was proved and restored, got %v", j.Transitions)
	}
}

func nothingIsLeft(s *scene) {
	r := s.run
	if summary := r.command.Summary(); summary.Kept || len(summary.Unsigned) > 0 {
		s.Errorf("want a whole teardown, got kept %t and %v", summary.Kept, summary.Unsigned)
	}
	for _, namespace := range must(r.world.CoreV1().Namespaces().List(s.Context(), metav1.ListOptions{LabelSelector: label.Run + "=" + r.id}))(s).Items {
		if namespace.Name != r.world.bystander {
			s.Errorf("namespace %s is left", namespace.Name)
		}
	}
	r.Run(s, "recover").Exits(0).Says("Nothing is unfinished")
	s.note("no namespace, and nothing to recover")
}

// nextRunPasses asks of the new rig all that the old one was doing.
func nextRunPasses(s *scene) {
	r, repo := s.run, relay(s)
	for name, scenario := range map[string]string{"pause": paused, "ballast": ballast, "toxic": storeSlow} {
		withScenario(repo, name, scenario)
	}
	next := r.Qualify(s, repo.Review(r.Installation), "--parallel", "3").Exits(0).Evidence()
	if !next.Outcome.Qualifies || next.Cluster.UID != r.signed.Cluster.UID {
		s.Errorf("want the next run to qualify on the same cluster, got %+v on %+v", next.Outcome, next.Cluster)
	}
	s.note("qualifies on the same cluster")
}
