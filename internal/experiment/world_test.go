package experiment

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A world has one job, which ends once the fault has been undone. It outlives sessions, as a namespace
// outlives workers. The tests run in synctest's time, so its waits cost nothing.
type world struct {
	Environment
	t      *testing.T
	config Config
	// during runs inside the call of that name, which then returns its error.
	during map[string]func() error

	mu     sync.Mutex
	calls  []string
	fields field.Set
}

const rules = `{
	"version": 2, "name": "slow", "fault": {"kind": "scale", "within": "30s"}, "terminal": {"": "done"},
	"steps": [{"kind": "start"}, {"kind": "inject"}, {"kind": "keep", "condition": "healthy", "time": "20s"}, {"kind": "restore"}],
	"always": {"sane": "physical_external_calls <= 3"}, "expect": {"physical_external_calls": 3},
	"converge": {"observations": 3, "interval": "1s", "deadline": "1m"}
}`

func newWorld(t *testing.T) *world {
	dir := t.TempDir()
	w := &world{t: t, during: map[string]func() error{}, config: Config{
		Record: filepath.Join(dir, "record.json"), Policy: redact.Policy{Key: []byte("hash")},
		Journal: JournalFile{Path: filepath.Join(dir, "journals", "slow.json"), Run: "run", Experiment: "slow", Key: []byte("seal")},
	}}
	w.fields = field.Set{field.Starting(""): field.Bool(false), "done": field.Bool(false), "healthy": field.Bool(true), field.PhysicalCalls: field.Int(3)}
	must(t, json.Unmarshal([]byte(rules), &w.config.Rules))
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open is what a new worker does.
func (w *world) open() *Session {
	s, err := Open(w.config, w)
	must(w.t, err)
	w.t.Cleanup(s.Close)
	return s
}

// replace is a crash, and a new worker.
func (w *world) replace(s *Session) *Session {
	s.Close()
	return w.open()
}

var script = []string{"Deploy", "Preflight", "Start", "Prepare", "Inject", "Confirm", "Watch", "Hold", "Restore", "Converge", "WatchQuiet"}

func (w *world) try(s *Session, step string) (api.Progress, error) {
	step, id, _ := strings.Cut(step, " ")
	f := s.Fault(id)
	return map[string]func(context.Context) (api.Progress, error){
		"Deploy": s.Deploy, "Preflight": s.Preflight, "Prepare": f.Prepare, "Inject": f.Inject, "Confirm": f.Confirm,
		"Restore": f.Restore, "Converge": s.Converge, "Hold": f.Hold, "WatchQuiet": s.WatchQuiet,
		"Start": func(ctx context.Context) (api.Progress, error) { return s.Start(ctx, 1) },
		"Watch": func(ctx context.Context) (api.Progress, error) { return s.Watch(ctx, 3) },
	}[step](w.t.Context())
}

// play takes the steps from one to another, and gives the last one's answer.
func (w *world) play(s *Session, from, to string) (last api.Progress) {
	w.t.Helper()
	for _, step := range script[slices.Index(script, from) : slices.Index(script, to)+1] {
		var err error
		last, err = w.try(s, step)
		must(w.t, err)
	}
	return last
}

func (w *world) wantCodes(s *Session, want ...verdict.Code) {
	w.t.Helper()
	result, err := s.Judge(w.t.Context(), nil)
	if must(w.t, err); !slices.Equal(result.Codes, want) || (len(want) == 0) != (result.Verdict == verdict.Passed) {
		w.t.Errorf("want the codes %v, got %+v", want, result)
	}
}

func (w *world) count(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(w.calls), func(call string) bool { return call != name }))
}

func (w *world) wantCalls(name string, want int) {
	w.t.Helper()
	if got := w.count(name); got != want {
		w.t.Errorf("want %d calls of %s, got %d", want, name, got)
	}
}

func (w *world) set(name string, value field.Value) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fields = w.fields.With("", field.Set{name: value})
}

// once runs a hook inside the next call of that name.
func (w *world) once(name string, hook func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	once := sync.OnceFunc(hook)
	w.during[name] = func() error { once(); return nil } //nolint:unparam // every hook has this type
}

func (w *world) call(name string) error {
	w.mu.Lock()
	w.calls = append(w.calls, name)
	hook := w.during[name]
	w.mu.Unlock()
	if hook != nil {
		return hook()
	}
	return nil
}

func (w *world) Preflight(context.Context) (evidence.Identity, error) {
	return evidence.Identity{NamespaceUID: "uid"}, w.call("Preflight")
}

func (w *world) Observe(context.Context, SampleRequest) (field.Set, error) {
	err := w.call("Observe")
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fields, err
}

func (w *world) Plan(context.Context, string, func(string) bool) (Plan, error) {
	return Plan(`{"replicas":2}`), w.call("Plan")
}

func (w *world) Confirm(context.Context, Plan) (evidence.Proof, error) {
	return evidence.Proof{Summary: "no pods"}, w.call("Confirm")
}

func (w *world) Restore(_ context.Context, plan Plan) (evidence.Proof, error) {
	if err := w.call("Restore"); err != nil {
		return evidence.Proof{}, err
	}
	if string(plan) != `{"replicas":2}` {
		w.t.Errorf("want the journalled plan, got %s", plan)
	}
	time.Sleep(2 * time.Second)
	w.set("done", field.Bool(true))
	return evidence.Proof{Summary: "two pods"}, nil
}

func (w *world) Undo(context.Context, Plan) (evidence.Proof, error) {
	if err := w.call("Undo"); err != nil {
		return evidence.Proof{}, err
	}
	return evidence.Proof{Summary: "undone"}, nil
}

func (w *world) Revalidate(context.Context, evidence.Identity, Plan) ([]evidence.Workload, error) {
	return nil, w.call("Revalidate")
}
func (w *world) Deploy(context.Context) (verdict.Findings, error)     { return nil, nil }
func (w *world) Secrets() redact.Secrets                              { return redact.Secrets{} }
func (w *world) Begin(context.Context, evidence.Event) error          { return nil }
func (w *world) Start(context.Context, string) error                  { return w.call("Start") }
func (w *world) Inject(context.Context, Plan) (bool, error)           { return false, w.call("Inject") }
func (w *world) Renew(context.Context, Plan) error                    { return w.call("Renew") }
func (w *world) Close()                                               {}
func (w *world) Outages(context.Context, time.Time) []evidence.Outage { return nil }
func (w *world) Incidents(context.Context, time.Time, time.Time) (none evidence.Incidents) {
	return none
}

func (w *world) Traffic(context.Context, time.Duration, []traffic.Mark, traffic.Reading) (*traffic.Digest, error) {
	return &traffic.Digest{}, w.call("Traffic")
}
