//go:build real

package acceptance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram/telegramtest"
	"github.com/shakedown/shakedown/test/harness"
)

const chargeAgain = `_ = send(http.DefaultClient, "POST", "http://payments/charge", t) // again`

// retrying is relay with a defect that none of its scenarios shows: it repeats a charge that was answered with an error.
func retrying(t *testing.T, explore string) *harness.Repo {
	return harness.Relay(t, "baseline", "worker-deleted").
		Edit("main.go", `_ = send(http.DefaultClient, "POST", "http://payments/charge", t)`, `if send(http.DefaultClient, "POST", "http://payments/charge", t) != nil {`+"\n"+chargeAgain+"\n}").
		Edit("main.go", "	return answer.Body.Close()", "	if answer.StatusCode >= 500 {\n		return os.ErrInvalid\n	}\n	return answer.Body.Close()").
		Edit("shakedown.yaml", "    steady:", "    invariants: {all-done: done == 3}\n    steady:").
		Edit("shakedown.yaml", "\ne2e:", "\n"+explore+"\ne2e:")
}

func explore(t *testing.T, i *harness.Installation, repo *harness.Repo, args ...string) *harness.Process {
	return i.Start(t, slices.Concat([]string{"explore", repo.Dir, "--json", "--provider", "native", "--out", t.TempDir()}, args)...)
}

func TestASearchOutlivesItsWorkerAndWritesARegressionTest(t *testing.T) {
	own.join(t)
	i, repo := harness.New(t), retrying(t, "explore: {faults: [http], depth: 1}")
	i.Run(t, "up", "--provider", "native").Exits(0)
	p := explore(t, i, repo, "--draft", "--seed", "1", "--trials", "2")
	run := p.Await(`Run (\S+)`)[1]
	broke := p.Await(`(trial_\d+) +failed`)[1]
	finished, err := os.Stat(i.Path("runs", run, "traffic", broke+".json"))
	harness.Must(t, err)
	harness.Must(t, syscall.Kill(i.Stack(t).PID, syscall.SIGKILL))

	got := p.Exits(1).Summary()
	if again, err := os.Stat(i.Path("runs", run, "traffic", broke+".json")); err != nil || !again.ModTime().Equal(finished.ModTime()) {
		t.Errorf("a finished trial ran again: %v", err)
	}
	if got.Run != run || got.Qualifies || len(got.Findings) != 1 || got.Findings[0].Reproduced == 0 || got.Points.Known == 0 {
		t.Fatalf("got %s", p.Out())
	}
	for _, name := range []string{"report.html", "summary.md"} {
		if text, _ := os.ReadFile(filepath.Join(got.Out, name)); !strings.Contains(string(text), " repeats") || strings.Contains(string(text), "/charge") {
			t.Errorf("%s lacks the finding, or quotes the application", name)
		}
	}

	text, err := os.ReadFile(got.Findings[0].Scenario)
	harness.Must(t, err)
	repo.Write("scenarios/found.yaml", string(text))
	i.Qualify(t, repo, "--draft", "--scenario", got.Findings[0].Name).Exits(1).Finds(verdict.ContractViolated)
	i.Qualify(t, repo.Edit("main.go", chargeAgain, ""), "--draft", "--scenario", got.Findings[0].Name).Exits(0)
}

func TestASearchNeedsBoundsAndASystemThatWorks(t *testing.T) {
	shared.join(t)
	i, repo := harness.Warm(t), doubleCharging(t, "baseline")
	repo.Commit("Charge twice")
	explore(t, i, repo).Exits(4).Says("no explore section")
	explore(t, i, repo, "--draft", "--operation", "jobs").Exits(4).Says("choose from job")
	if got := explore(t, i, repo, "--draft").Exits(3).Finds(verdict.UnhealthyBeforeFault).Summary(); got.Points.Known > 0 || len(got.Findings) > 0 {
		t.Errorf("it searched all the same: %+v", got.SearchSummary)
	}
}

func TestAFixLoopMendsWhatItsRunsSearchFinds(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := retrying(t, "explore: {faults: [http], depth: 1, qualify: {trials: 2}}").Review(i)
	agent := `grep -q 'payments acts on POST' && sed -i '/\/\/ again/d' main.go`
	loop := loopStops(t, startLoop(t, i, repo, agent), 0, fixloop.Qualified)
	if runs := loop.Attempts[1].Runs; len(runs) != 3 || !runs[1].Control || !strings.HasPrefix(runs[0].Scenario, "fail-after-worker-payments") {
		t.Errorf("want the finding's scenario, its control and then the whole contract, got %+v", runs)
	}
}

func TestASearchSpreadsOverAFleet(t *testing.T) {
	own.join(t)
	temporal := harness.Temporal(t)
	desk := harness.New(t, temporal.Env)
	repo := retrying(t, "explore: {faults: [http], depth: 1}").Review(desk)
	lead := enlist(t, temporal, desk)
	chat := joinChat(t, lead.Installation, 5*time.Second)
	lead.work(t, "--listen", "127.0.0.1:0")
	p := desk.Start(t, "explore", repo.Serve(), "--json", "--seed", "1", "--parallel", "1", "--trials", "8", "--out", t.TempDir())
	run := p.Await(`Run (\S+)`)[1]
	assistant := enlist(t, temporal, desk).work(t)

	got := p.Exits(1).Summary()
	if _, err := os.Stat(got.Findings[0].Scenario); err != nil {
		t.Error(err)
	}
	journals, _ := filepath.Glob(assistant.Path("runs", run, "journals", "*.json"))
	if search := p.Evidence().Search; len(journals) == 0 || search.Assistants != 1 || slices.ContainsFunc(search.Trials, func(t evidence.Trial) bool { return len(t.Codes) == 0 && t.Result == evidence.Unclear }) {
		t.Errorf("the assistant had %d faults of %+v", len(journals), search.Trials)
	}
	if _, err := os.Stat(assistant.Path("runs", run, "stages", "build.json")); err == nil {
		t.Error("the assistant built the images again")
	}
	assistant.Run(t, "recover").Exits(0).Says("Nothing is unfinished.")
	if !slices.ContainsFunc(chat.Messages(), func(m telegramtest.Message) bool { return strings.Contains(m.Text, " faults at ") }) {
		t.Errorf("Telegram never heard how far the search had come: %v", chat.Messages())
	}
}
