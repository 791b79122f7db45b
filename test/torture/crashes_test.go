//go:build real

package torture

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/test/harness"
)

var threeFaults = []trial{
	{name: "network", scenario: storeSlow},
	{name: "scale", scenario: storeDown, lands: downAndUp},
	{name: "pod", scenario: podDeleted, lands: oneDeletion},
}

// crashAt has each of the three faults meet a crash at each of some points.
func crashAt(prefix string, points ...string) (cases []trial) {
	for _, point := range points {
		for _, c := range threeFaults {
			c.sample = prefix == "" && point == "injected" && c.name != "network"
			c.name = prefix + c.name + "-" + strings.ReplaceAll(point, "_", "-")
			c.at, c.orGap, c.inspect = point, true, undoneOnce
			cases = append(cases, c)
		}
	}
	return cases
}

func around(states ...journal.State) (points []string) {
	for _, state := range states {
		points = append(points, "before-"+string(state), "after-"+string(state))
	}
	return points
}

func undoneOnce(s *scene) {
	storeIsBack(s)
	startedOnce(s)
	if j := s.journal(); j.State() != journal.Restored || !j.Reached(journal.Injecting) {
		s.Errorf("want a fault that was applied and restored, got %v", j.Transitions)
	}
}

func startedOnce(s *scene) {
	if got := s.ask("api", "/jobs/0"); !strings.Contains(got, `"jobs":1,`) {
		s.Errorf("want one job, got %s", got)
	}
}

// crash holds every experiment at its own point, so that one blow meets them all.
func crash(blow func(*run)) func(*run) {
	return func(r *run) {
		r.begin()
		r.each((*scene).reach)
		r.struck = time.Now()
		blow(r)
		r.release()
		r.conclude()
	}
}

func killBoth(r *run) { r.stop(r.t, syscall.SIGKILL) }

func killEverything(r *run) {
	harness.Must(r.t, r.command.Process.Kill())
	r.command.Finish()
	killBoth(r)
}

func crashBatches() []batch {
	states := journal.States()
	return []batch{
		{group: crashes, name: "crash-in-stages", play: crashInStages, cases: stageCases},
		{group: crashes, name: "crash-early", play: crash(killBoth), cases: crashAt("", around(states[:2]...)...)},
		{
			group: crashes, name: "crash-midway", cases: crashAt("", append(around(states[2:4]...), "injected")...),
			play: crash(func(r *run) { killEverything(r); r.qualify() }),
		},
		{group: crashes, name: "crash-late", play: crash(killBoth), cases: crashAt("", around(states[4:]...)...)},
		{
			group: crashes, name: "crash-temporal", cases: crashAt("temporal-alone-", "injected"),
			play: crash(func(r *run) { harness.Must(r.t, syscall.Kill(r.temporalPID(r.t), syscall.SIGKILL)) }),
		},
		{group: crashes, name: "crash-worker", play: crashWorkerAlone, cases: append(crashAt("worker-alone-", "injected"), gapCases...)},
		{group: crashes, name: "late-inject", play: injectLate, cases: lateCases},
	}
}

var gapCases = []trial{
	{
		name: "counter-bridges-gap", at: "before-Converge",
		scenario: "steps: [start, {wait: done == 3}]\nalways: {few: physical_external_calls <= 3}\n",
	},
	{
		name: "other-check-cannot-bridge-gap", at: "before-Converge", want: verdict.ObservationGap, says: "alive",
		scenario: "steps: [start, {wait: done == 3}]\nalways: {alive: 'status != \"failed\"'}\n",
	},
	{name: "start-in-flight", scenario: baseline, at: "started", want: verdict.ObservationGap, says: "in flight", inspect: startedOnce},
}

// crashWorkerAlone has a long-lived worker on a Temporal that outlives it.
func crashWorkerAlone(r *run) {
	killBoth(r)
	r.lane = r.with(startTemporal(r.t))
	worker := r.Start(r.t, "worker", "--provider", "native")
	crash(func(r *run) {
		harness.Must(r.t, worker.Process.Kill())
		worker.Finish()
		r.Start(r.t, "worker", "--provider", "native")
	})(r)
}

// Each stage's crash comes once its work is done and before Temporal has heard, which is where it could be repeated.
var stageCases = []trial{
	inStage("checkout", "after-Checkout", nil),
	inStage("ci", "after-RunCI", ranOnce("ci")),
	inStage("build", "after-BuildImages", nil),
	inStage("deploy", "after-Deploy", deployedOnce),
	inStage("e2e", "after-RunE2E", ranOnce("e2e")),
	inStage("chaos", "slow.after-StartOperation", nil),
	inStage("report", "after-Report", nil),
	inStage("teardown", "run.teardown.after-Teardown", func(s *scene) { s.run.Run(s, "recover").Exits(0).Says("Nothing is unfinished") }),
}

func inStage(name, point string, check func(*scene)) trial {
	return trial{name: "stage-" + name, at: point, after: func(s *scene) {
		trace := s.run.trace()
		i := slices.IndexFunc(trace, func(p passage) bool { return p.point == point })
		if i < 0 {
			s.Fatalf("the worker never came to %s", point)
		}
		s.resumed(trace[i].at, func(p passage) bool { return p.pid != trace[i].pid })
		if check != nil {
			check(s)
		}
	}}
}

func ranOnce(stage string) func(*scene) {
	return func(s *scene) {
		if times := strings.Count(string(read(s, s.run.file("logs", stage+".log"))), "--- "); times != 1 {
			s.Errorf("its command ran %d times", times)
		}
	}
}

func deployedOnce(s *scene) {
	made := 0
	for _, m := range audit(s, clusterOf(s, s.run.lane), "", s.run.signed.Started) {
		if m.ObjectRef.Resource == "deployments" && m.ObjectRef.Namespace == api.NamespaceName(s.run.id, "stage.e2e") {
			made++
		}
	}
	if made != 3 {
		s.Errorf("want three Deployments applied once each, got %d requests", made)
	}
}

func crashInStages(r *run) {
	// CI and the build overlap. Holding the build back keeps its crash out of the middle of CI's command.
	build := r.hold(r.t, "before-BuildImages")
	for _, s := range r.scenes {
		write(r.t, r.point(s.at), nil)
	}
	withScenario(r.repo, "slow", storeSlow).Review(r.Installation)
	r.qualify()
	harness.Eventually(r.t, "the crash after CI", func() error {
		_, err := os.Stat(r.point("after-RunCI.reached"))
		return err
	})
	build.release()
	r.signed = r.command.Exits(0).Evidence()
	r.awaitTeardown()
	if !r.signed.Outcome.Qualifies || len(r.signed.Attempts) > 0 {
		r.t.Errorf("want one attempt that qualifies, got %+v after %v", r.signed.Outcome, r.signed.Attempts)
	}
}

// The tombstone of a scale or a deletion is one annotation.
var lateCases = []trial{
	late("network", storeSlow, nil, func(s *scene) {
		if link := s.link("fault"); link.State != rig.Restored || link.Bytes > 0 {
			s.Errorf("want a bare tombstone, got %+v", link)
		}
	}),
	late("scale", storeDown, []string{"patch deployments"}, storeIsBack),
	late("pod", podDeleted, []string{"patch pods"}, nil),
}

func late(name, scenario string, lands []string, inspect func(*scene)) trial {
	return trial{
		name: "late-inject-" + name, scenario: scenario, at: "after-mutation_attempted", lands: lands, inspect: inspect,
		want: verdict.FaultNotActivated, says: "restored already",
	}
}

// injectLate rolls back from a process that has given the workflow up, so the inject wakes with nothing but
// the fence to stop it: its context has not been cancelled.
func injectLate(r *run) {
	elsewhere := r.with(startTemporal(r.t))
	r.begin()
	r.each((*scene).reach)
	elsewhere.Run(r.t, "recover", r.id, "--keep").Exits(0).Says("restored, from mutation_attempted")
	r.release()
	r.conclude()
}
