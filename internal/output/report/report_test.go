package report_test

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/output/report/reporttest"
)

// render returns every rendering of a run, by its file's name.
func render(t *testing.T, run evidence.Run) map[string]string {
	t.Helper()
	files, err := report.Files(run)
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{"brief": report.Brief(run, report.Extras{})}
	for _, f := range append(files, report.Runbooks(run)...) {
		texts[f.Name] = string(f.Content)
	}
	return texts
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Errorf("%q is missing, or out of order, in\n%s", part, text)
			return
		}
	}
}

func TestFailuresComeFirstWithTheirNextSteps(t *testing.T) {
	texts := render(t, reporttest.Failing())
	wantInOrder(t, texts["report.html"], "Failed, and does not qualify</h1>", "Its verdict is failed", "Pipeline",
		"<h3>response-lost", "is not made again", "Compare want with got", "<b>1.2 s</b>", "<svg", "physical_external_calls</td><td>3</td><td>4",
		"bytes=142", "mutation_confirmed", "Control: broke, as it must",
		"<h3>worker-killed", "<code>shakedown recover RUN</code>", "Restoration</dt><dd><b>not proved", "<h3>baseline")
	wantInOrder(t, texts["summary.md"], "Failed, and does not qualify", "want `3`, got `4`", "Compare want with got",
		"**failed** | `response-lost`", "**inconclusive** | `worker-killed`", "passed | `baseline`")
}

func TestHeadline(t *testing.T) {
	draft := reporttest.Passing()
	draft.Outcome = evidence.Outcome{Verdict: verdict.Passed, Reasons: []string{"it is a draft"}}
	failing := reporttest.Failing()
	failing.Stages[0].Findings = verdict.Findings{{Code: verdict.Cancelled}}
	for want, run := range map[string]evidence.Run{
		"qualifies: 3 of 3 scenarios passed":                                     reporttest.Passing(),
		"passed, but does not qualify: it is a draft":                            draft,
		"failed: response-lost: duplicate_external_calls: want at most 0, got 1": failing,
		"inconclusive: the evidence gives no reason":                             {},
	} {
		if got := report.Headline(run); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLesserRunsSaySoEverywhere(t *testing.T) {
	for want, lessen := range map[string]func(*evidence.Run){
		"Draft run":         func(r *evidence.Run) { r.Draft = true },
		"Fixture run":       func(r *evidence.Run) { r.Source = evidence.Fixture },
		"Partial run":       func(r *evidence.Run) { r.Scenarios = r.Scenarios[1:] },
		"Baseline-only run": func(r *evidence.Run) { r.Scenarios, r.Contract.Scenarios = r.Scenarios[:1], r.Contract.Scenarios[:1] },
		"Failed before":     func(r *evidence.Run) { r.Attempts = []evidence.Attempt{{Verdict: verdict.Failed}} },
	} {
		run := reporttest.Passing()
		if strings.Contains(fmt.Sprint(render(t, run)), want) {
			t.Errorf("a whole run says %q", want)
		}
		lessen(&run)
		run.Outcome.Qualifies = false
		for name, text := range render(t, run) {
			if !strings.Contains(text, want) || strings.Contains(text, "and qualifies") {
				t.Errorf("%s does not say %q, or says that the run qualifies", name, want)
			}
		}
	}
}

func TestJUnitShowsOnlyPassesAsPassed(t *testing.T) {
	run := reporttest.Failing()
	run.Contract.Scenarios = append(run.Contract.Scenarios, "unchosen", "unrun", "no-record")
	run.Scenarios = append(run.Scenarios,
		evidence.Scenario{Rules: evidence.Rules{Name: "unrun"}},
		evidence.Scenario{Rules: evidence.Rules{Name: "no-record"}, Judgement: evidence.Judgement{Verdict: verdict.Passed}})
	run.Stages[1].Verdict = verdict.Refused
	run.Stages[2].Skipped = true
	run.Stages = append(run.Stages[:4], run.Stages[5])
	run.Outcome = evidence.Outcome{Verdict: verdict.Passed}

	var file struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Skipped  int `xml:"skipped,attr"`
		Cases    []struct {
			Name    string                     `xml:"name,attr"`
			Outcome struct{ XMLName xml.Name } `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(render(t, run)["junit.xml"]), &file); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(file.Tests, file.Failures, file.Errors, file.Skipped)
	for _, c := range file.Cases {
		got += " " + c.Name + "=" + c.Outcome.XMLName.Local
	}
	want := "13 2 2 6 qualifies=skipped checkout= ci=error build=skipped deploy= e2e=skipped chaos=failure " +
		"response-lost=failure worker-killed=error unrun=skipped no-record=skipped baseline= unchosen=skipped"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPictureIsToScale(t *testing.T) {
	run := reporttest.Failing()
	run.Scenarios = run.Scenarios[1:2]
	e := run.Scenarios[0].Experiment
	// The steps begin at 4 s, so with its margin the axis is 17 s long.
	e.Marks[len(e.Marks)-1].At = 20000
	e.Observations = append(e.Observations, evidence.Observation{Phase: 11, From: 12500, Gap: 1700, Unknown: []string{"terminal_status"}})
	page := render(t, run)["report.html"]
	wantInOrder(t, page,
		`class="window" x="8.82%" width="11.76%"`, `class="recovery" x1="20.59%" x2="27.65%"`,
		">physical_external_calls<", "✕ 4", `class="wrong" x="18.82%"`,
		">terminal_status<", `class="unknown" x="50.00%"`, `class="gap" x="40.00%"`, "fault active for 2.0 s", "not observed for 1.7 s")
	if strings.Contains(page, `y="16">harness.witnesses`) {
		t.Error("a figure that only repeats another field has a lane")
	}
}

func TestControlsUnharmedPassIsNotDrawn(t *testing.T) {
	run := reporttest.Passing()
	control := run.Scenarios[1].Control
	control.Marks = append([]evidence.Mark{{Event: evidence.Unharmed}}, control.Marks...)
	for i := range control.Observations {
		control.Observations[i].Phase++
	}
	control.Observations = append([]evidence.Observation{{Phase: 1, Changed: field.Set{field.PhysicalCalls: field.Int(987654)}}}, control.Observations...)
	if strings.Contains(render(t, run)["report.html"], "987654") {
		t.Error("the page shows a value from before the scenario's steps")
	}
}

// A run can stop anywhere, and its report must still come out.
func TestRecordsThatStopEarly(t *testing.T) {
	broken := regexp.MustCompile(`NaN|Inf\b|ZgotmplZ|%!|(width|height|x)="-`)
	whole := reporttest.Failing().Scenarios[1].Experiment
	runs := []evidence.Run{{}}
	for marks := range len(whole.Marks) + 1 {
		for observations := range len(whole.Observations) + 1 {
			run := reporttest.Failing()
			run.Scenarios = run.Scenarios[1:2]
			run.Scenarios[0].Experiment = &evidence.Record{
				FaultRecord: evidence.FaultRecord{Activation: whole.Activation}, Marks: whole.Marks[:marks], Observations: whole.Observations[:observations],
			}
			runs = append(runs, run)
		}
	}
	for i, run := range runs {
		for name, text := range render(t, run) {
			if found := broken.FindString(text); found != "" {
				t.Fatalf("run %d: %s holds %q", i, name, found)
			}
		}
	}
}

func TestTwoHundredScenarios(t *testing.T) {
	run := reporttest.Failing()
	run.Contract.Scenarios = nil
	failing := run.Scenarios[1]
	run.Scenarios = nil
	for i := range 200 {
		failing.Rules.Name = fmt.Sprintf("s%d-%s", i, strings.Repeat("x", 300))
		run.Scenarios = append(run.Scenarios, failing)
	}
	texts := render(t, run)
	if got := strings.Count(texts["report.html"], "<h3>"); got != 200 {
		t.Errorf("the page has %d scenarios", got)
	}
	for name, limit := range map[string]int{"report.html": 4 << 20, "summary.md": 65536, "brief": 16 << 10} {
		if got := len(texts[name]); got > limit {
			t.Errorf("%s has %d bytes, want at most %d", name, got, limit)
		}
	}
	wantInOrder(t, texts["summary.md"], "200 failed", "and 385 more", "The other 100")
}

func TestRunbook(t *testing.T) {
	texts := render(t, reporttest.Passing())
	wantInOrder(t, texts["runbook-worker-killed.md"], "**Time to recover:** 1.2 s", "## Signals seen", "exited with 137",
		"| `ambiguous_external_calls` | `0 → 1` |", "BackOff × 2", "## Recovery steps",
		"1. Let the kubelet restart", "2. Confirm that the fault is gone", "A new container is ready", "3. Watch the work resume", `"running" → "completed"`, "**1.2 s** after", "## The healthy end")
	wantInOrder(t, render(t, reporttest.Failing())["runbook-worker-killed.md"],
		"**Time to recover:** not measured", "no proved way to recover", "rollback_failed", "Restoration was not proved")
}

func TestRunbookNamesAreSafeAndDistinct(t *testing.T) {
	var run evidence.Run
	for _, name := range []string{"../a", "/A", "-a"} {
		run.Scenarios = append(run.Scenarios, evidence.Scenario{Rules: evidence.Rules{Name: name}})
	}
	for i, want := range []string{"runbook--a.md", "runbook--a.2.md", "runbook--a.3.md"} {
		if got := report.Runbooks(run)[i].Name; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBrief(t *testing.T) {
	run := reporttest.Failing()
	brief := report.Brief(run, report.Extras{})
	wantInOrder(t, brief, "Scenario response-lost: failed", "is not made again", "physical_external_calls: want 3, got 4",
		"1.30 s: the fault began", "3.20 s  duplicate_external_calls: 0 → 1", "smallest defect", "Stay in this environment", "Weaken nothing")
	if strings.Contains(brief, "worker-killed") {
		t.Error("the brief asks the agent to mend what was only inconclusive")
	}

	run.Scenarios, run.Stages = nil, run.Stages[:2]
	run.Stages[1] = evidence.Stage{
		Name: evidence.CI, Verdict: verdict.Failed, FailedTests: []string{"TestRetry"},
		Findings: verdict.Findings{{Code: verdict.CIFailed, Check: "unit", Detail: "exit code 1"}},
	}
	for _, text := range render(t, run) {
		wantInOrder(t, text, "exit code 1", "TestRetry")
	}
}
