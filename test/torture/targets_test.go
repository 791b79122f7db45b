//go:build real

package torture

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/test/harness"
)

const (
	// planned is before the identities are checked again. At lastMoment only the mutation's own preconditions are left.
	planned    = "before-InjectFault"
	lastMoment = "after-mutation_attempted"
)

func changed(name, scenario, at string, meddle func(*scene), says string) trial {
	return trial{name: name, scenario: scenario, at: at, meddle: meddle, want: verdict.TargetChanged, says: says, untouched: true}
}

func (c trial) spoilingRig() trial            { c.spoilsRig = true; return c }
func (c trial) sampled() trial                { c.sample = true; return c }
func (c trial) in(group string) trial         { c.group = group; return c }
func (c trial) then(after func(*scene)) trial { c.after = after; return c }

var targetBatches = []batch{
	{group: targets, name: "changed", cases: []trial{
		changed("pod-replaced", podDeleted, planned, replacePod, "deleted or replaced"),
		changed("pod-replaced-at-last-moment", podDeleted, lastMoment, replacePod, "deleted or replaced").sampled(),
		changed("image-changed", storeDown, planned, changeImage, "image"),
		changed("namespace-recreated", storeDown, planned, recreateNamespace, "made again").spoilingRig().then(successorStands),
	}},
	{group: targets, name: "contract-changed", cases: []trial{
		changed("contract-changed", storeDown, planned, changeContract, "contract"),
	}},
	{group: targets, name: "other-cluster", play: misleadKubeconfig, cases: []trial{
		changed("kubeconfig-misleads", storeDown, planned, nil, "another cluster").then(gone),
		{group: nobody, name: "abandoned-cluster"},
	}},
	{group: targets, name: "confined", prepare: func(r *run) { r.repo.Write("e2e/api.sh", e2eLimits) }, cases: []trial{
		{name: "application-confined", scenario: baseline, at: jobOver, meddle: checkReach, after: func(s *scene) {
			if isolates := s.run.signed.Cluster.IsolatesNamespaces; isolates == nil || !*isolates {
				s.Errorf("the evidence does not show namespaces that are cut off from each other")
			}
		}},
		{name: "rig-confined", scenario: baseline, at: jobOver, meddle: checkRigsReach},
		{name: "e2e-confined", after: func(s *scene) {
			s.run.Run(s, "logs", s.run.id).Exits(0).Says("own pods 200", "other pods 403", "rig port 403", "rig exec 403", "rig deletion 403", "namespace 403")
			s.note("six requests, five forbidden")
		}},
		{name: "pod-security", after: checkPodSecurity},
		{name: "rig-name-shadowed", after: invalid(4, "the harness's", func(repo *harness.Repo) {
			withScenario(repo, "any", baseline).Edit("deploy/direct.yaml", "name: direct", "name: "+kube.RigName)
		})},
	}},
}

func replacePod(s *scene) {
	old := s.pod("worker")
	s.deleteAtOnce(old)
	must(s.pods().Create(s.Context(), &corev1.Pod{ObjectMeta: copyOf(old.ObjectMeta), Spec: old.Spec}, metav1.CreateOptions{}))(s)
}

func changeImage(s *scene) {
	patch := `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "shakedown.local/relay:other"}]`
	must(s.deployments().Patch(s.Context(), "store", types.JSONPatchType, []byte(patch), metav1.PatchOptions{}))(s)
}

func recreateNamespace(s *scene) {
	w := s.run.world
	old := w.read(s, s.namespace())
	harness.Must(s, w.CoreV1().Namespaces().Delete(s.Context(), old.Name, metav1.DeleteOptions{}))
	harness.Must(s, s.pods().DeleteCollection(s.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	s.until("the namespace to go", func() bool { return !w.exists(s, old.Name) })
	w.copyNamespace(s, old, old.Name)
}

// successorStands covers the teardown too, which finds a namespace with the run's name and the run's labels.
func successorStands(s *scene) {
	if _, tried := s.mutations(); tried > 0 || !s.run.world.exists(s, s.namespace()) {
		s.Errorf("the teardown touched the new namespace")
	}
}

func changeContract(s *scene) {
	path := s.run.file("work", "source", "scenarios", s.name+".yaml")
	write(s, path, append(read(s, path), "expect: {done: 2}\n"...))
}

// misleadKubeconfig restarts the worker, since one that is connected never reads the file again.
func misleadKubeconfig(r *run) {
	other := newLane(r.t)
	other.Run(r.t, "up", "--provider", "native").Exits(0)
	elsewhere := clusterOf(r.t, other)
	r.begin()
	r.each((*scene).reach)
	path, began := r.world.cluster.Kubeconfig, time.Now()
	own := read(r.t, path)
	defer write(r.t, path, own)
	write(r.t, path, read(r.t, elsewhere.Kubeconfig))
	killBoth(r)
	r.release()
	r.conclude()
	r.command.Says("left behind: the kubeconfig leads to another cluster")
	if touched := audit(r.t, elsewhere, "", began); len(touched) > 0 {
		r.t.Errorf("the other cluster was touched: %+v", touched)
	}
	write(r.t, path, own)
	r.Run(r.t, "recover", r.id).Exits(0)

	r.scenes[1].try(func(s *scene) {
		harness.Must(s, os.Remove(other.Path("warm.json")))
		r.Run(s, "recover", "--abandoned").Exits(0).Says("Nothing is abandoned")
		other.Run(s, "recover").Exits(0).Says("native cluster " + elsewhere.Name + ": abandoned")
		other.Run(s, "recover", "--abandoned").Exits(0).Says(elsewhere.Name + ": removed")
		if _, err := os.Stat(elsewhere.Kubeconfig); err == nil {
			s.Errorf("the cluster is still there")
		}
		s.note("removed by its owner, and by no other installation")
	})
}

// neighbour is the other experiment of a batch that has two. It stays until both have meddled.
func (s *scene) neighbour() *scene {
	both := s.run.experiments()
	if both[0] == s {
		return both[1]
	}
	return both[0]
}

// checkReach connects from an application's pod. Its own store shows that the attempt can succeed.
func checkReach(s *scene) {
	node, controls := s.pod("worker").Status.HostIP, strconv.Itoa(rig.ControlPort)
	for address, want := range map[string]string{
		net.JoinHostPort(s.pod("store").Status.PodIP, "8080"):             "true",
		net.JoinHostPort(s.neighbour().pod("store").Status.PodIP, "8080"): "false",
		net.JoinHostPort(node, controls):                                  "false",
		net.JoinHostPort("127.0.0.1", controls):                           "false",
	} {
		if got := s.ask("worker", "/reaches/"+address); got != want {
			s.Errorf("the worker reaches %s: want %s, got %s", address, want, got)
		}
	}
	s.note("reaches its store, and neither another's nor the controls")
}

// checkRigsReach gives the rig the wrong targets with a good key. The bystander has a copy of the first experiment's
// labels and annotations, the hash of its token included.
func checkRigsReach(s *scene) {
	refuses := func(what string, err error) {
		if problem, is := errors.AsType[*rig.Problem](err); !is || problem.Kind != rig.WrongTarget {
			s.Errorf("want the rig to refuse %s, got %v", what, err)
		}
	}
	w, other := s.run.world, s.neighbour()
	victim := other.pod("worker")
	container, _ := victim.Container("")
	_, err := s.rig.Container(s.Context(), rig.Order{Verb: rig.Inject, ID: "astray", Effect: rig.Pause, Pod: string(victim.UID), Container: container.ContainerID})
	refuses("another namespace's pod", err)
	if frozen(other) {
		s.Errorf("the other namespace's worker is frozen")
	}
	key := s.run.experiments()[0].key
	key.Namespace = string(w.read(s, w.bystander).UID)
	client := rig.NewClient(w.kube.DialRig, key)
	defer client.Close()
	_, err = client.Enrol(s.Context(), rig.Enrolment{Name: w.bystander})
	refuses("the bystander", err)
	s.note("refuses another namespace's pod, and the bystander")
}

const e2eLimits = `server=$(sed -n 's/^ *server: //p' "$KUBECONFIG") token=$(sed -n 's/^ *token: //p' "$KUBECONFIG")
ask() {
	curl -ks --noproxy '*' -o /dev/null -w '%{http_code}' -X "$1" -H "Authorization: Bearer $token" "$server/api/v1/namespaces/$2"
}
for try in $(seq 100); do [ "$(ask GET "$SHAKEDOWN_NAMESPACE/pods")" = 200 ] && echo "own pods 200" && break; done
echo "other pods $(ask GET default/pods)"
echo "rig port $(ask POST "kube-system/pods/shakedown-rig/portforward")"
echo "rig exec $(ask POST "kube-system/pods/shakedown-rig/exec")"
echo "rig deletion $(ask DELETE "kube-system/pods/shakedown-rig")"
echo "namespace $(ask PATCH "$SHAKEDOWN_NAMESPACE")"
`

// checkPodSecurity asks for something that baseline forbids and that does no harm once it is allowed.
func checkPodSecurity(s *scene) {
	r := s.run
	repo := withScenario(relay(s), "any", baseline).
		Edit("deploy/relay.yaml", "args: [store]", "args: [store]\n          securityContext: {seccompProfile: {type: Unconfined}}").
		Review(r.Installation)
	r.Qualify(s, repo).Exits(4).Finds(verdict.ObjectRefused).Says("deployment/store")
	write(s, r.SettingsPath(), append(read(s, r.SettingsPath()), "pod_security: privileged\n"...))
	if got := r.Qualify(s, repo).Exits(0).Evidence().Cluster.PodSecurity; got != "privileged" {
		s.Errorf("the evidence says that Pod Security was %s", got)
	}
	s.note("refused [object_refused], until the operator lifts it")
}

// invalid is for a contract that must be turned away before anything starts.
func invalid(exit int, says string, spoil func(*harness.Repo)) func(*scene) {
	return func(s *scene) {
		repo := relay(s)
		spoil(repo)
		if said := s.run.Qualify(s, repo, "--draft").Exits(exit).Says(says).Text(); strings.Contains(said, "checkout") {
			s.Errorf("a run began: %s", said)
		}
		s.note("exit %d: %s", exit, says)
	}
}
