package scenarios

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func edited(t *testing.T, text []byte, old, replacement string) []byte {
	t.Helper()
	if !bytes.Contains(text, []byte(old)) {
		t.Fatalf("the fixture has no %q", old)
	}
	return bytes.Replace(text, []byte(old), []byte(replacement), 1)
}

func fixtures(t testing.TB) (Project, Scenario) {
	t.Helper()
	project, projectErr := ParseProject(ProjectFile, read(t, "testdata/project.yaml"))
	scenario, err := ParseScenario("s.yaml", read(t, "testdata/scenario.yaml"), project)
	if err := errors.Join(projectErr, err); err != nil {
		t.Fatal(err)
	}
	return project, scenario
}

func TestDefaults(t *testing.T) {
	p, s := fixtures(t)
	job := p.Operations["job"]
	for name, pair := range map[string][2]any{
		"command timeout":  {p.CI[0].Timeout.Std(), 30 * time.Minute},
		"deploy timeout":   {p.Deploy.Timeout.Std(), 3 * time.Minute},
		"image context":    {p.Images["shop"].Context, "."},
		"witness port":     {p.Witnesses["payments"].Port, 80},
		"witness status":   {p.Witnesses["payments"].Respond.Status, 200},
		"method with body": {job.Start[0].HTTP.Method, "POST"},
		"method without":   {job.Observe[0].HTTP.Method, "GET"},
		"acting ok":        {job.Setup[0].OK, "status < 400"},
		"observing ok":     {job.Observe[0].OK, ""},
		"acting timeout":   {job.Start[0].Timeout.Std(), 30 * time.Second},
		"observe timeout":  {job.Observe[1].Timeout.Std(), 3 * time.Second},
		"fault within":     {s.Fault.Within.Std(), 30 * time.Second},
		"toxic":            {*s.Fault.Toxic, Toxic{"latency_downstream", "latency", "downstream", new(1.0), map[string]int64{"latency": 750, "jitter": 50}}},
		"converge":         {s.Converge, Converge{4, Duration(250 * time.Millisecond), Duration(time.Minute), new(DefaultQuiet)}},
		"implied restore":  {s.Steps[4], Step{Kind: StepRestore}},
		"further start":    {s.Steps[1], Step{Kind: StepStart, Start: "load", As: "other"}},
		"env as text":      {s.Control.Env[Workload{"Deployment", "worker"}]["PATIENT"], "false"},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

const head = "version: 1\nname: s\nhypothesis: h\noperation: job\n"

const twoFaults = "faults: {b: {kind: network, link: broker, down: true}, a: {kind: pod-delete, target: deploy/worker}}\n"

func TestEachUseOfAFaultHasItsOwnID(t *testing.T) {
	project, _ := fixtures(t)
	s, err := ParseScenario("s.yaml", []byte(head+twoFaults+"steps: [start, inject: a, inject: b, restore: a, inject: a]"), project)
	var got []string
	for _, in := range s.Injections() {
		got = append(got, fmt.Sprintf("%s %d-%d", in.ID, in.Inject, in.Restore))
	}
	if want := "a 1-3, b 2-6, a.2 4-5"; err != nil || strings.Join(got, ", ") != want {
		t.Errorf("want %s, got %v and %v", want, got, err)
	}
}

func TestDefaultSteps(t *testing.T) {
	project, _ := fixtures(t)
	for text, want := range map[string]string{
		"": `["start"]`,
		"fault: {kind: pod-delete, target: deploy/worker}": `["start","inject","restore"]`,
		twoFaults: `["start",{"inject":"a"},{"inject":"b"},{"restore":"b"},{"restore":"a"}]`,
		twoFaults + "steps: [inject: b, start, inject: a]": `[{"inject":"b"},"start",{"inject":"a"},{"restore":"a"},{"restore":"b"}]`,
		"steps: [start, wait: retries == 0]":               `["start",{"wait":"retries == 0","within":"30s"}]`,
	} {
		s, err := ParseScenario("s.yaml", []byte(head+text), project)
		if got, _ := json.Marshal(s.Steps); err != nil || string(got) != want {
			t.Errorf("%q: want %s, got %s, %v", text, want, got, err)
		}
	}
}

func roundTrip[T any](t *testing.T, value T) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	var back T
	if err := errors.Join(err, json.Unmarshal(text, &back)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(value, back) {
		t.Errorf("want %+v, got %+v", value, back)
	}
	return text
}

func TestRoundTripThroughJSON(t *testing.T) {
	project, scenario := fixtures(t)
	roundTrip(t, Fault{Kind: Memory, Headroom: []Bytes{64 << 20, 1000, 0}, Grace: new(Duration(0))})
	if again, err := ParseProject(ProjectFile, roundTrip(t, project)); err != nil || !reflect.DeepEqual(again, project) {
		t.Errorf("the project's JSON parses to %+v, %v", again, err)
	}
	if again, err := ParseScenario("s.json", roundTrip(t, scenario), project); err != nil || !reflect.DeepEqual(again, scenario) {
		t.Errorf("the scenario's JSON parses to %+v, %v", again, err)
	}
	var link Link
	if err := json.Unmarshal([]byte(`{"from": "sts/db", "to": "a:1"}`), &link); err != nil || len(link.From) != 1 || link.From[0].Kind != "StatefulSet" {
		t.Errorf("a list of one: got %+v, %v", link, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	project, want := fixtures(t)
	clean := read(t, "testdata/scenario.yaml")
	compact, err := yaml.YAMLToJSON(clean)
	var tabbed bytes.Buffer
	if err := errors.Join(err, json.Indent(&tabbed, compact, "", "\t")); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"crlf":        strings.ReplaceAll(string(clean), "\n", "\r\n"),
		"bom":         "\ufeff" + string(clean),
		"comments":    "# top\n" + strings.ReplaceAll(string(clean), "\n", " # side\n\n# below\n"),
		"markers":     "# top\n---\n" + string(clean) + "...\n",
		"directive":   "%YAML 1.2\n---\n" + string(clean),
		"empty after": string(clean) + "---\n",
		"json":        string(compact),
		"json, tabs":  "\ufeff" + strings.ReplaceAll(tabbed.String(), "é", `\u00e9`),
		"spelling":    string(edited(t, clean, "deployment/worker", "Deployment/worker")),
		"short kind":  string(edited(t, clean, "deployment/worker", "deploy/worker")),
		"anchors":     "x-usual: &usual {latency: 1, jitter: 50}\n" + string(edited(t, clean, "{latency: 750, jitter: 50}", "{<<: *usual, latency: 750}")),
		"units":       string(edited(t, clean, "20s", "20000ms")),
	} {
		if got, err := ParseScenario("s.yaml", []byte(text), project); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestEveryProblemAtOnce(t *testing.T) {
	project, _ := fixtures(t)
	text := read(t, "testdata/scenario.yaml")
	for old, wrong := range map[string]string{"jitter": "jiter", "within: 20s": "within: 20", "observations: 4": "observations: 1", "hypothesis": "hypotesis"} {
		text = edited(t, text, old, wrong)
	}
	want := `s.yaml:3: unknown key "hypotesis"; did you mean "hypothesis"?
s.yaml:8: fault.toxic.attributes.jiter: unknown latency attribute "jiter"; did you mean "jitter"?
s.yaml:14: steps[3].within: the duration 20 has no unit; add one, such as 20s or 20ms
s.yaml:19: converge.observations: fewer than two observations cannot show that anything has settled; ask for at least 2`
	if _, err := ParseScenario("s.yaml", text, project); err == nil || err.Error() != want {
		t.Errorf("want\n%s\ngot\n%v", want, err)
	}
}

// sound is what holds for any input: bad input is Problems, and good input survives being stored.
func sound[T any](t *testing.T, value T, err error) {
	t.Helper()
	if err == nil {
		text, err := json.Marshal(value)
		if err := errors.Join(err, json.Unmarshal(text, new(T))); err != nil {
			t.Fatalf("accepted, but it cannot be stored: %v", err)
		}
	} else if problems, ok := errors.AsType[Problems](err); !ok || len(problems) != strings.Count(err.Error(), "\n")+1 {
		t.Fatalf("want one line for each problem, got %T: %v", err, err)
	}
}

func FuzzParseProject(f *testing.F) {
	f.Add(read(f, "testdata/project.yaml"))
	f.Add([]byte(`{"version": 1, "links": {"a": {"from": ["sts/b"]}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		project, err := ParseProject(ProjectFile, text)
		sound(t, project, err)
	})
}

func FuzzParseScenario(f *testing.F) {
	project, _ := fixtures(f)
	f.Add(read(f, "testdata/scenario.yaml"))
	f.Add([]byte(head + "fault: &f {kind: memory, target: ds/a, headroom: [1Mi, 0], toxic: {toxicity: }}\nx-: [*f]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		scenario, err := ParseScenario("s.yaml", text, project)
		sound(t, scenario, err)
	})
}
