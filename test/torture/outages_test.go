//go:build real

package torture

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

// hurried gives the store 15 seconds to come back, which longStall outlasts.
const (
	hurried   = "fault: {kind: scale, target: deployment/store, within: 15s}\nconverge: {deadline: 15s}\n" + gate
	longStall = 22 * time.Second
)

var outageBatches = []batch{
	stalledRestore("kubelet", "the kubelet"),
	stalledRestore("containerd", "container runtime"),
	stalledRestore("kube-scheduler", "the scheduler"),
	{group: outages, name: "api-stall-in-rollback", play: rollBackThroughStall, cases: []trial{{
		name: "rollback-outlasts-stall", scenario: hurried, at: aboutToRestore, lands: downAndUp, inspect: undoneOnce,
		meddle: func(s *scene) { stall(s, s.run.daemon(s, "kube-apiserver"), longStall) },
	}}},
	{group: outages, name: "e2e-stalls", cases: []trial{
		{name: "e2e-api-server-stalls", sample: true, after: e2eMeets("the API server", func(s *scene) {
			stall(s, s.run.daemon(s, "kube-apiserver"), 6*time.Second)
		})},
		{name: "e2e-worker-stalls", after: e2eMeets("Shakedown's worker", func(s *scene) {
			server, _ := daemon.At(s.run.Home).Running()
			stall(s, server.PID, 4*time.Second)
		})},
		{name: "e2e-outage-is-not-held-against-tree", after: func(s *scene) {
			if outcome := s.run.Qualify(s, s.run.repo).Exits(0).Evidence().Outcome; !outcome.Qualifies {
				s.Errorf("want the same tree to qualify, got %+v", outcome)
			}
		}},
		{name: "e2e-failure-without-outage", after: func(s *scene) {
			red := s.run.repo.Edit("e2e/api.sh", "; done", "; done; exit 1").Review(s.run.Installation)
			s.run.Qualify(s, red).Exits(1).Finds(verdict.E2EFailed)
		}},
	}, prepare: watchfulE2E},
	{group: outages, name: "e2e-dead-cluster", cold: true, prepare: watchfulE2E, cases: []trial{
		{name: "e2e-etcd-dies", after: e2eMeets("stopped answering", func(s *scene) {
			harness.Must(s, syscall.Kill(s.run.daemon(s, "etcd"), syscall.SIGKILL))
		})},
	}},
}

// stalledRestore stops a daemon that a healthy store needs in order to come back.
func stalledRestore(program, says string) batch {
	return batch{group: outages, name: program + "-stall", cases: []trial{{
		name: program + "-stalls", sample: program == "kubelet", scenario: hurried, at: aboutToRestore, lands: downAndUp,
		meddle:    func(s *scene) { stall(s, s.run.daemon(s, program), longStall) },
		spoilsRig: true, want: verdict.ClusterUnhealthy, says: says,
	}}}
}

func (l lane) daemon(t testing.TB, program string) int {
	pid := l.Daemon(program)
	if pid == 0 {
		t.Fatalf("the cluster runs no %s", program)
	}
	return pid
}

// stall stops a process for a time, and returns at once.
func stall(t testing.TB, pid int, length time.Duration) {
	harness.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	timer := time.AfterFunc(length, resume)
	t.Cleanup(func() {
		if timer.Stop() {
			resume()
		}
	})
}

func rollBackThroughStall(r *run) {
	r.begin()
	r.each(func(s *scene) {
		s.reach()
		s.held.release()
		s.await(s.judged)
		s.checkNamespace()
		s.judged.release()
	})
	if outcome := r.command.Evidence().Outcome; outcome.Verdict == verdict.Failed || r.command.Summary().Kept {
		r.t.Errorf("want no blame and nothing kept, got %+v", outcome)
	}
}

// watchfulE2E makes the e2e stage last, and fail at the first request that gets no answer in time.
func watchfulE2E(r *run) {
	const script = `for i in $(seq 24); do curl -fsS --noproxy '*' -m 3 "$SHAKEDOWN_URL_API/ready" || exit 1; echo answered; sleep 0.25; done`
	withScenario(r.repo, "slow", storeSlow).Write("e2e/api.sh", script).Review(r.Installation)
}

func e2eMeets(says string, outage func(*scene)) func(*scene) {
	return func(s *scene) {
		r := s.run
		command := r.Qualify(s, r.repo)
		log := r.Path("runs", command.Await(`Run (\S+)`)[1], "logs", "e2e.log")
		harness.Eventually(s, "the e2e tests to be under way", func() error {
			if text, _ := os.ReadFile(log); !strings.Contains(string(text), "answered") && !command.Over() {
				return fmt.Errorf("their log has %q", text)
			}
			return nil
		})
		outage(s)
		command.Exits(3).Finds(verdict.ClusterUnhealthy).Says(says)
		s.note("inconclusive [cluster_unhealthy]")
	}
}
