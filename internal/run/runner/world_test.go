package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A world is a machine with fake clusters, and a repository with a reviewed contract and its fixtures.
type world struct {
	*Machine
	t        *testing.T
	repo     string
	provider *fakeProvider
	claimed  int
}

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

const frozen = "../../../test/release/testdata/v1"

func newWorld(t *testing.T) *world {
	w := &world{t: t, repo: t.TempDir(), provider: newFakeProvider(t)}
	w.start(home.Home{Dir: t.TempDir()})
	must(t, os.CopyFS(w.repo, os.DirFS(frozen+"/project")))
	w.configure(treetest.Read(t, frozen, "home/settings.yaml"))
	treetest.Git(t, w.repo, "init", "--quiet", "--initial-branch", "main")
	return w
}

// start stands for a new process, which has only what is on disk.
func (w *world) start(h home.Home) {
	machine, err := NewMachine(h, io.Discard)
	must(w.t, err)
	machine.Clusters.Available = func(_ context.Context, name string) error {
		if name != provision.Native {
			return errors.New("not installed")
		}
		return nil
	}
	machine.Clusters.Provider = func(string) (cluster.Provider, error) { return w.provider, nil }
	w.Machine = machine
}

func (w *world) configure(settings string) {
	must(w.t, os.WriteFile(w.Home.SettingsPath(), []byte(settings+"sandbox: {isolation: none}\n"), 0o600))
}

func (w *world) addToProject(lines string) {
	treetest.Edit(w.t, w.repo, "shakedown.yaml", "name: till\n", "name: till\n"+lines+"\n")
}

// claim commits the repository as it is, and takes a run of that commit.
func (w *world) claim(changes ...func(*api.Request)) *Run {
	treetest.Git(w.t, w.repo, "add", "--all")
	treetest.Git(w.t, w.repo, "commit", "--quiet", "--allow-empty", "--message", "Open the till")
	request := api.Request{Repository: w.repo, Project: "till", Commit: strings.TrimSpace(treetest.Read(w.t, w.repo, ".git/refs/heads/main"))}
	if loaded, err := project.Load(w.t.Context(), w.repo); err == nil {
		request.Contract = loaded.Contract.Digest()
	}
	for _, change := range changes {
		change(&request)
	}
	w.claimed++
	id := fmt.Sprint("till-", w.claimed)
	must(w.t, w.Claim(store.Claim{Run: id, Request: request}))
	return w.open(id)
}

func (w *world) open(id string) *Run {
	machine := w.Machine
	run, err := machine.Run(id)
	must(w.t, err)
	w.t.Cleanup(func() { machine.Forget(id) })
	return run
}

// admit is claim, and then a checkout that must pass.
func (w *world) admit(changes ...func(*api.Request)) *Run {
	run := w.claim(changes...)
	if candidate, err := run.Commit.Checkout(w.t.Context()); err != nil || len(candidate.Findings) > 0 {
		w.t.Fatalf("the checkout gave %v and %v", candidate.Findings, err)
	}
	return run
}

// provision is admit, and then a cluster with one namespace for each name.
func (w *world) provision(namespaces ...string) *Run {
	run := w.admit()
	must(w.t, run.CreateCluster(w.t.Context()))
	for _, name := range namespaces {
		w.provider.addNamespace(name, w.ID, run.Files.Run)
	}
	return run
}

func (w *world) warmUp() {
	_, err := w.Clusters.WarmUp(w.t.Context(), provision.Auto)
	must(w.t, err)
}

// lastAttempt is what the next run of the same tree learns about the ones before it.
func (w *world) lastAttempt() evidence.Attempt {
	next := w.admit(draft)
	checkout, err := next.Files.Checkout().Require()
	must(w.t, err)
	attempts, err := next.Files.EarlierAttempts()
	if attempts = judge.Same(attempts, checkout.Commit.Tree, ""); err != nil || len(attempts) == 0 {
		w.t.Fatalf("got the attempts %v and %v", attempts, err)
	}
	return attempts[len(attempts)-1]
}

func draft(r *api.Request)    { r.Draft = true }
func rehearse(r *api.Request) { r.Rehearse = true }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code verdict.Code) {
	t.Helper()
	if finding, _ := verdict.AsFinding(err); finding.Code != code {
		t.Errorf("want %s, got %v", code, err)
	}
}

// A fakeProvider's clusters all lead to one API server, which knows only namespaces.
type fakeProvider struct {
	cluster.Provider
	kubeconfig string
	clusters   []string
	// createErr leaves the cluster half made.
	createErr error

	mu         sync.Mutex
	uid        types.UID
	namespaces map[string]corev1.Namespace
}

func newFakeProvider(t *testing.T) *fakeProvider {
	p := &fakeProvider{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), uid: "first", namespaces: map[string]corev1.Namespace{}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	config := "{kind: Config, apiVersion: v1, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}"
	must(t, os.WriteFile(p.kubeconfig, fmt.Appendf(nil, "---\n"+config, server.URL), 0o600))
	return p
}

func (*fakeProvider) Arch(context.Context) (string, error) { return runtime.GOARCH, nil }

func (p *fakeProvider) Create(ctx context.Context, name string) (cluster.Cluster, error) {
	if !slices.Contains(p.clusters, name) {
		p.clusters = append(p.clusters, name)
	}
	if p.createErr != nil {
		return cluster.Cluster{}, p.createErr
	}
	return p.Find(ctx, name)
}

func (p *fakeProvider) Find(_ context.Context, name string) (cluster.Cluster, error) {
	if !slices.Contains(p.clusters, name) {
		return cluster.Cluster{}, cluster.ErrNotFound
	}
	return cluster.Cluster{Name: name, Provider: provision.Native, Kubeconfig: p.kubeconfig}, nil
}

func (p *fakeProvider) Delete(_ context.Context, name string) error {
	if errors.Is(p.createErr, cluster.ErrForeign) {
		return cluster.ErrForeign
	}
	p.clusters = slices.DeleteFunc(p.clusters, func(other string) bool { return other == name })
	return nil
}

func (p *fakeProvider) List(context.Context) ([]string, error) { return p.clusters, nil }

func (p *fakeProvider) replaceCluster() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.uid = "second"
}

func (p *fakeProvider) addNamespace(name, installation, run string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.namespaces[name] = corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), Annotations: map[string]string{label.Stamp: name},
		Labels: map[string]string{label.Installation: installation, label.Run: run},
	}}
}

func (p *fakeProvider) wantNamespaces(t *testing.T, want ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := slices.Sorted(maps.Keys(p.namespaces)); !slices.Equal(got, want) {
		t.Errorf("want the namespaces %v, got %v", want, got)
	}
}

func (p *fakeProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/")
	namespace, exists := p.namespaces[name]
	var answer any = namespace
	switch {
	case r.URL.Path == "/version":
		answer = map[string]string{"gitVersion": "v1.34.3"}
	case r.URL.Path == "/api/v1/namespaces":
		answer = corev1.NamespaceList{Items: slices.Collect(maps.Values(p.namespaces))}
	case name == metav1.NamespaceSystem:
		answer = corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: p.uid}}
	case !exists:
		http.NotFound(w, r)
		return
	case r.Method == http.MethodDelete:
		delete(p.namespaces, name)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}
