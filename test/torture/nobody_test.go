//go:build real

package torture

import (
	"bytes"
	"os"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

const (
	inForce = "after-mutation_confirmed"
	paused  = "fault: {kind: process-pause, target: deployment/worker}\n" + gate
	ballast = "fault: {kind: memory, target: deployment/worker, headroom: [48Mi]}\n" + gate
)

var nobodyBatches = []batch{
	{group: nobody, name: "leases", play: leaveAlone, cases: []trial{
		{name: "lease-network", scenario: storeSlow, at: inForce, want: verdict.FaultLapsed, meanwhile: func(s *scene) {
			s.until("the toxic to lapse", func() bool { return s.link("fault").State == rig.Lapsed })
		}},
		{
			name: "lease-pause", scenario: paused, at: inForce, meddle: isFrozen, want: verdict.FaultLapsed, inspect: workerIsFree,
			meanwhile: func(s *scene) {
				s.until("the job to finish", func() bool { return strings.Contains(s.ask("api", "/jobs/0"), "completed") })
			},
		},
		{
			name: "lease-memory", scenario: ballast, at: inForce, meddle: hasBallast, want: verdict.FaultLapsed,
			meanwhile: func(s *scene) { s.until("the ballast to go", func() bool { return !ballasted(s) }) },
		},
	}},
	{group: nobody, name: "terminated", play: terminate, cases: []trial{
		{name: "terminated-scale", sample: true, scenario: storeDown, at: inForce, lands: downAndUp, inspect: undoneOnce, after: gone},
		{name: "terminated-network", scenario: storeSlow, at: inForce, inspect: undoneOnce, after: gone},
		{name: "terminated-pod", scenario: podDeleted, at: inForce, lands: oneDeletion, inspect: undoneOnce, after: gone},
		{name: "recover-lists-only", meanwhile: func(s *scene) {
			s.changesNothing(0, []string{"recover"}, "shakedown recover "+s.run.id, "terminated-scale: its fault stands at mutation_confirmed")
		}},
		{name: "journal-torn", meanwhile: refused("torn", func(_ *scene, data []byte) []byte { return data[:len(data)/2] })},
		{name: "journal-edited", sample: true, meanwhile: refused("edited", func(_ *scene, data []byte) []byte {
			return bytes.Replace(data, []byte(`"replicas":1`), []byte(`"replicas":9`), 1)
		})},
		{name: "journal-of-other-installation", meanwhile: refused("another installation", func(s *scene, _ []byte) []byte {
			return must(s.run.scenes[0].journal().Seal([]byte("another key")))(s)
		})},
		{name: "journal-of-other-experiment", meanwhile: refused("belongs to experiment terminated-pod", func(s *scene, _ []byte) []byte {
			return read(s, s.run.scenes[2].journalPath())
		})},
	}},
	{group: nobody, name: "database-lost", play: loseDatabase, cases: []trial{
		{name: "database-lost-scale", scenario: storeDown, at: inForce, lands: downAndUp, inspect: undoneOnce},
		{
			name: "recover-checks-identity", scenario: storeDown, at: inForce, meanwhile: replaceStore,
			lands: downAndUp[:1], inspect: func(s *scene) { s.storeHas(0) },
		},
		{name: "abandoned-namespaces", after: abandonNamespaces},
	}},
}

func leaveAlone(r *run) {
	r.begin()
	r.each((*scene).reach)
	killEverything(r)
	r.release()
	r.meanwhile()
	r.struck = time.Now()
	r.qualify()
	r.conclude()
}

// terminate ends the workflows with no chance to compensate. The parent goes first, or it would tear down.
func terminate(r *run) {
	r.begin()
	r.each((*scene).reach)
	claim, _, err := disk.Load[store.Claim](r.file("claim.json"))
	harness.Must(r.t, err)
	temporal := dialTemporal(r.t, r.Stack(r.t).Address)
	harness.Must(r.t, temporal.TerminateWorkflow(r.t.Context(), claim.WorkflowID, "", meddler))
	r.each(func(s *scene) { harness.Must(s, temporal.TerminateWorkflow(s.Context(), r.id+"/"+s.name, "", meddler)) })
	r.release()
	r.command.Exits(3).Says("shakedown recover")
	r.meanwhile()
	r.Run(r.t, "recover", r.id, "--keep").Exits(0)
	r.each(checkRecovered)
	r.Run(r.t, "recover", r.id).Exits(0).Says("its environment is gone")
}

func checkRecovered(s *scene) {
	s.checkNamespace()
	s.note("journal at %s, mutations %v", s.journal().State(), s.lands)
}

func gone(s *scene) {
	if s.run.world.exists(s, s.namespace()) {
		s.Errorf("its namespace is still there")
	}
}

// changesNothing runs a command, and holds the audit log to account for it.
func (s *scene) changesNothing(exit int, args []string, says ...string) {
	began := time.Now()
	s.run.Run(s, args...).Exits(exit).Says(says...)
	for _, m := range audit(s, s.run.world.cluster, "", began) {
		if m.ObjectRef.Subresource != "portforward" {
			s.Errorf("%v made a request: %+v", args, m)
		}
	}
	s.note("exit %d, no mutation", exit)
}

// refused spoils the journal of the batch's first case for as long as one attempt to recover takes.
func refused(why string, spoil func(*scene, []byte) []byte) func(*scene) {
	return func(s *scene) {
		path := s.run.scenes[0].journalPath()
		good := read(s, path)
		defer write(s, path, good)
		write(s, path, spoil(s, good))
		s.changesNothing(4, []string{"recover", s.run.id}, why)
	}
}

func loseDatabase(r *run) {
	r.begin()
	r.each((*scene).reach)
	killEverything(r)
	r.loseTemporal(r.t)
	r.meanwhile()
	r.Run(r.t, "recover", r.id).Exits(3).Says("database-lost-scale: restored", "deployment/store was deleted or replaced", "the environment was kept")
	r.each(checkRecovered)
}

// replaceStore keeps even the annotation that says that the fault is ours to undo.
func replaceStore(s *scene) {
	old := must(s.deployments().Get(s.Context(), "store", metav1.GetOptions{}))(s)
	harness.Must(s, s.deployments().Delete(s.Context(), "store", metav1.DeleteOptions{}))
	must(s.deployments().Create(s.Context(), &appsv1.Deployment{ObjectMeta: copyOf(old.ObjectMeta), Spec: old.Spec}, metav1.CreateOptions{}))(s)
	if state := s.journal().State(); state != journal.Activated {
		s.Errorf("the journal stands at %s", state)
	}
}

// abandonNamespaces loses the run's record too. The bystander has the same labels, and must be neither listed nor removed.
func abandonNamespaces(s *scene) {
	r := s.run
	if listed := r.Run(s, "recover").Exits(0).Text(); strings.Contains(listed, "abandoned") {
		s.Errorf("a run with a record was called abandoned: %s", listed)
	}
	harness.Must(s, os.RemoveAll(r.file()))
	harness.Must(s, os.Remove(r.Path("unfinished", r.id)))
	s.changesNothing(0, []string{"recover"}, "namespace "+r.scenes[0].namespace(), "shakedown recover --abandoned")
	r.Run(s, "recover", "--abandoned").Exits(0)
	r.each(gone)
	s.note("then removed, and the bystander left")
}
