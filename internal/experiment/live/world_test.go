package live

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

const testToken = "token"

var worker = scenarios.Workload{Kind: "Deployment", Name: "worker"}

// A world is a deployed namespace with no cluster: a rig and an application on loopback, behind a fake
// API server. It outlives environments, as a namespace outlives workers.
type world struct {
	*testing.T
	api      *apiServer
	app      *http.ServeMux
	rig      atomic.Pointer[loopbackRig]
	config   Config
	scenario scenarios.Scenario

	mu       sync.Mutex
	requests []string
}

// newWorld has one operation. Its application answers {"id": "7"} where a test adds no handler.
func newWorld(t *testing.T, operation scenarios.Operation) *world {
	t.Parallel()
	w := &world{T: t, app: http.NewServeMux(), scenario: scenarios.Scenario{Name: "test", Operation: "job"}}
	w.answer("/", `{"id": "7"}`)
	w.startRig()
	w.api = newAPIServer(t, func() string { return w.rig.Load().controls })

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	w.must(os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`, w.api.URL), 0o600))
	client, err := kube.Connect(kubeconfig)
	w.must(err)
	w.config = Config{State: filepath.Join(t.TempDir(), "state.json"), Client: client, Token: testToken}
	w.config.Deployment.Log = io.Discard
	w.config.Deployment.Objects = []manifest.Object{{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": worker.Kind, "metadata": map[string]any{"name": worker.Name},
	}}}}
	w.config.Deployment.Plan.Project = scenarios.Project{
		Workers: []scenarios.Workload{worker}, Witnesses: map[string]scenarios.Witness{"bank": {}},
		Operations: map[string]scenarios.Operation{"job": operation},
	}

	// This is the state file that a deploy and a preflight leave.
	empty := struct{}{}
	w.must(disk.Save(w.config.State, map[string]any{
		"ref": testRef, "deployed": true, "token": testToken, "instance": w.rig.Load().instance, "operations": empty, "actions": empty,
	}))
	return w
}

// startRig starts a rig whose tunnel leads every address to the application.
func (w *world) startRig() {
	app := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.requests = append(w.requests, r.URL.RequestURI())
		w.mu.Unlock()
		w.app.ServeHTTP(rw, r)
	}))
	w.Cleanup(app.Close)
	w.rig.Store(newLoopbackRig(w.T, app.Listener.Addr().String()))
}

// open is what a new worker does.
func (w *world) open() *Environment {
	env, err := Open(w.config, w.scenario)
	w.must(err)
	w.Cleanup(env.Close)
	return env
}

func (w *world) begin(pass evidence.Event) *Environment {
	env := w.open()
	w.must(env.Begin(w.Context(), pass))
	return env
}

// crash replaces a worker. The old one writes nothing more, as if its process had been killed.
func (w *world) crash(env *Environment) *Environment {
	w.breakDisk(env)
	env.Close()
	return w.open()
}

// breakDisk points an environment's writes below a regular file, where not even root can make them.
func (w *world) breakDisk(env *Environment) {
	env.store.locked(func(*state) { env.store.path = filepath.Join(w.config.State, "unwritable") })
}

func (w *world) answer(path, body string) {
	w.app.HandleFunc(path, func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, body) })
}

// hang makes a path never answer.
func (w *world) hang(path string) {
	w.app.HandleFunc(path, func(http.ResponseWriter, *http.Request) { <-w.Context().Done() })
}

func (w *world) reject(path string) {
	w.app.HandleFunc(path, func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusInternalServerError) })
}

// callWitness is a call from the application. The channel is closed when the call ends.
func (w *world) callWitness(ctx context.Context, path string) <-chan struct{} {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://bank"+path, nil)
	w.must(err)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if answer, err := (&http.Transport{DisableKeepAlives: true, DialContext: w.rig.Load().dialWitness}).RoundTrip(request); err == nil {
			_ = answer.Body.Close()
		}
	}()
	return ended
}

// received lists the application's requests that begin with a path.
func (w *world) received(path string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.requests), func(uri string) bool { return !strings.HasPrefix(uri, path) })
}

func (w *world) wantReceived(path string, want ...string) {
	w.Helper()
	if got := w.received(path); !slices.Equal(got, want) {
		w.Errorf("want the requests %v, got %v", want, got)
	}
}

func (w *world) observe(env *Environment) (field.Set, error) {
	return env.Observe(w.Context(), experiment.SampleRequest{Partial: func(field.Set) error { return nil }})
}

// awaitFields observes until the fields have these values.
func (w *world) awaitFields(env *Environment, want map[string]any) {
	w.Helper()
	w.eventually(func() error {
		fields, err := w.observe(env)
		w.must(err)
		for name, native := range want {
			value, err := field.Of(native)
			w.must(err)
			if got, known := fields[name]; !known || !got.Equal(value) {
				return fmt.Errorf("want %s to be %v, got %v", name, value, fields)
			}
		}
		return nil
	})
}

func (w *world) awaitRequest(path string) {
	w.Helper()
	w.eventually(func() error {
		if len(w.received(path)) == 0 {
			return fmt.Errorf("no request for %s", path)
		}
		return nil
	})
}

func (w *world) eventually(check func() error) {
	w.Helper()
	deadline, tick := time.Now().Add(time.Minute), time.Tick(5*time.Millisecond)
	for err := check(); err != nil; err = check() {
		if now := <-tick; now.After(deadline) {
			w.Fatal(err)
		}
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) wantCode(err error, want verdict.Code) {
	w.Helper()
	if finding, _ := verdict.AsFinding(err); finding.Code != want {
		w.Errorf("want %s, got %v", want, err)
	}
}

// request is a probe that acts. Each "name" after the path becomes a field, and each "$name" a saved value, read from
// the answer's key of that name.
func request(path string, names ...string) scenarios.Probe {
	p := scenarios.Probe{
		HTTP: &scenarios.HTTPProbe{Method: http.MethodPost, URL: "http://app" + path}, Timeout: scenarios.Duration(time.Minute),
		OK: "status < 400", Fields: map[string]string{}, Save: map[string]string{},
	}
	for _, name := range names {
		if saved, ok := strings.CutPrefix(name, "$"); ok {
			p.Save[saved] = "body." + saved
		} else {
			p.Fields[name] = "body." + name
		}
	}
	return p
}

// reading is an observe probe, which has no ok condition by default.
func reading(path string, names ...string) scenarios.Probe {
	p := request(path, names...)
	p.HTTP.Method, p.OK = http.MethodGet, ""
	return p
}

func probes(all ...scenarios.Probe) []scenarios.Probe { return all }

// job starts with one request, whose ID the observe probe then asks about.
func job() scenarios.Operation {
	return scenarios.Operation{Start: probes(request("/start?u=${unique}", "$id")), Observe: probes(reading("/jobs/${id}", "id"))}
}
