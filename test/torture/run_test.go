//go:build real

package torture

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

// A run is a batch in progress.
type run struct {
	batch
	lane
	t      *testing.T
	scenes []*scene
	repo   *harness.Repo

	command *harness.Process
	id      string
	world   *world
	// struck is when the crash came, or when somebody came back after it.
	struck time.Time
	// signed is the evidence, once the run has ended.
	signed evidence.Run
}

func newRun(t *testing.T, b batch) *run {
	r := &run{batch: b, t: t}
	for _, c := range b.cases {
		r.scenes = append(r.scenes, &scene{TB: t, trial: c, run: r})
	}
	return r
}

const directStore = "{apiVersion: v1, kind: Service, metadata: {name: direct}, spec: {selector: {app: store}, ports: [{port: 8080}]}}"

// relay is the test application, with a second name for its store, and a steady state that sees a job started twice.
func relay(t testing.TB) *harness.Repo {
	return harness.Relay(t, "none").Write("deploy/direct.yaml", directStore).
		Edit("shakedown.yaml", "jobs: body.jobs", "jobs: body.jobs\n          paused: body.paused").
		Edit("shakedown.yaml", "done: 3", "done: 3\n      jobs: 1")
}

func withScenario(repo *harness.Repo, name, yaml string) *harness.Repo {
	return repo.Write("scenarios/"+name+".yaml", fmt.Sprintf("version: 1\nname: %s\nhypothesis: The harness is not fooled.\noperation: job\n%s", name, yaml))
}

// A batch runs all of its namespaces at once. Several large ones together would starve each other, and
// the table would then measure the machine.
var (
	mostNamespaces = int64(12 * runtime.GOMAXPROCS(0))
	namespaces     = semaphore.NewWeighted(mostNamespaces)
)

func (r *run) perform(lanes *pool) {
	need := min(mostNamespaces, int64(len(r.experiments())+3))
	harness.Must(r.t, namespaces.Acquire(r.t.Context(), need))
	defer namespaces.Release(need)
	if r.cold {
		r.lane = newLane(r.t)
	} else {
		r.lane = lanes.borrow(r.t)
	}
	r.repo = relay(r.t)
	for _, s := range r.experiments() {
		withScenario(r.repo, s.name, s.scenario)
	}
	if r.prepare != nil {
		r.prepare(r)
	}
	if r.play != nil {
		r.play(r)
	} else if len(r.experiments()) > 0 {
		r.begin()
		r.each(func(s *scene) { s.reach(); s.held.release() })
		r.conclude()
	}
	r.inTurn(func(s *scene) func(*scene) { return s.after })
	if r.world != nil && !r.cold {
		r.world.checkBystander(r.t)
	}
}

func (r *run) experiments() []*scene {
	return slices.DeleteFunc(slices.Clone(r.scenes), func(s *scene) bool { return s.scenario == "" })
}

// each acts on all the experiments at once.
func (r *run) each(act func(*scene)) {
	var acting sync.WaitGroup
	for _, s := range r.experiments() {
		acting.Go(func() { s.try(act) })
	}
	acting.Wait()
}

// inTurn calls one function of each case, in the table's order.
func (r *run) inTurn(pick func(*scene) func(*scene)) {
	for _, s := range r.scenes {
		s.try(pick(s))
	}
}

func (r *run) meanwhile() { r.inTurn(func(s *scene) func(*scene) { return s.meanwhile }) }

// qualify starts the run, or attaches to it.
func (r *run) qualify() {
	r.command = r.Qualify(r.t, r.repo, "--parallel", strconv.Itoa(2*len(r.scenes)))
	id := r.command.Await(`Run (\S+)`)[1]
	if r.id != "" && id != r.id {
		r.t.Fatalf("want run %s resumed, got a new run %s", r.id, id)
	}
	r.id = id
}

// begin returns once every experiment is past its preflight, with a foreign toxic and a bystander beside it.
func (r *run) begin() {
	r.each((*scene).arm)
	r.repo.Review(r.Installation)
	r.qualify()
	r.each(func(s *scene) { s.await(s.pinned) })
	r.world = openWorld(r)
	r.world.bystander = r.world.copyNamespace(r.t, r.world.read(r.t, r.experiments()[0].namespace()), "bystander-"+r.id)
	r.each((*scene).enter)
	r.each(func(s *scene) { s.pinned.release() })
}

func (r *run) release() { r.each(func(s *scene) { s.held.release() }) }

// conclude inspects each namespace before it goes, and then holds the signed verdicts against the table.
func (r *run) conclude() {
	r.each(func(s *scene) {
		s.await(s.judged)
		s.checkNamespace()
		s.judged.release()
	})
	r.signed = r.command.Evidence()
	var verdicts []verdict.Verdict
	for _, s := range r.signed.Scenarios {
		verdicts = append(verdicts, s.Judgement.Verdict)
	}
	whole := verdict.Combine(verdicts...)
	r.command.Exits(map[verdict.Verdict]int{verdict.Passed: 0, verdict.Failed: 1, verdict.Inconclusive: 3}[whole])
	if got := r.signed.Outcome; got.Verdict != whole || got.Qualifies && whole != verdict.Passed {
		r.t.Errorf("the scenarios come to %s, and the run says %+v", whole, got)
	}
	r.awaitTeardown()
	r.each((*scene).checkVerdict)
	if !r.struck.IsZero() {
		r.each((*scene).checkResumption)
	}
}

// awaitTeardown puts `status` in the command's place where the teardown follows it, since only that knows how it ended.
func (r *run) awaitTeardown() {
	if summary := r.command.Summary(); summary.TearingDown {
		r.command = r.Run(r.t, "status", r.id, "--wait", "--json", "--out", summary.Out).Exits(r.command.ProcessState.ExitCode())
	}
}

// file names a file in the run's own directory.
func (r *run) file(elem ...string) string { return r.Path(append([]string{"runs", r.id}, elem...)...) }
