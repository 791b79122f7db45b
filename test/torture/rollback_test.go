//go:build real

package torture

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

const (
	aboutToRestore = "before-restoration_attempted"
	// soon shortens the waits that a case means to run out.
	soon = "converge: {deadline: 20s}\n"
)

// In this batch, meanwhile mends what stood in a rollback's way.
var rollbackBatches = []batch{
	{group: rollbacks, name: "rollback", cold: true, play: failRollbacks, cases: []trial{
		{name: "toxic-leaves-clogged-link", scenario: storeSlow, at: aboutToRestore, meddle: clogLink, inspect: undoneOnce},
		{
			name: "scale-up-refused", sample: true, scenario: storeDown, at: aboutToRestore, meddle: forbidReplicas(1),
			lands: downAndUp[:1], want: verdict.RollbackFailed, says: "the API server refused", meanwhile: allowReplicas,
		},
		{
			group: falsePasses, name: "rollback-left-fault", want: verdict.RollbackFailed, says: "paused = true",
			scenario: `fault:
  kind: custom
  inject: {http: {url: "http://api:8080/knobs/pause"}}
  confirm: paused
  restore: {http: {url: "http://api:8080/ready"}}
  restored: "!paused"
` + gate,
			lands:     []string{"create configmaps", "patch configmaps", "patch configmaps"},
			meanwhile: func(s *scene) { s.ask("api", "/knobs/resume") },
		},
		{
			group: nobody, name: "journal-unwritable", scenario: storeDown, at: "before-mutation_attempted", untouched: true, want: verdict.HarnessError,
			// Permissions would not stop root. A directory in place of the lock stops every write.
			meddle: func(s *scene) {
				harness.Must(s, os.Remove(s.journalPath()+".lock"))
				harness.Must(s, os.Mkdir(s.journalPath()+".lock", 0o700))
			},
			meanwhile: func(s *scene) { harness.Must(s, os.Remove(s.journalPath()+".lock")) },
		},
		{
			name: "application-stays-broken", lands: downAndUp, inspect: undoneOnce, want: verdict.NotConverged, says: "stuck",
			scenario: storeDown + soon + "env: {deployment/worker: {RELAY_DEFECT: gives-up}}\nsteps: [start, inject, {wait: 'status == \"stuck\"'}]\n",
		},
		oneOfTwoStays,
		{name: "other-undo-still-runs", sample: true, scenario: storeDown, lands: downAndUp, inspect: undoneOnce},
	}},
	{group: rollbacks, name: "finalizer", cases: []trial{
		{name: "namespace-stuck-on-finalizer", scenario: storeSlow, inspect: finalize(`["example.com/hold"]`), after: unstick},
	}},
}

func failRollbacks(r *run) {
	r.begin()
	r.each(func(s *scene) { s.reach(); s.held.release() })
	r.conclude()
	if !r.command.Summary().Kept {
		r.t.Errorf("the summary does not say that the environment was kept")
	}
	r.command.Says("shakedown recover " + r.id)
	read(r.t, r.file(store.EvidenceFile))
	r.each(func(s *scene) {
		if !harness.Scenario(s, r.signed, s.name).Judgement.Findings.Has(verdict.RollbackFailed) {
			gone(s)
			return
		}
		hint := fmt.Sprintf("kubectl --kubeconfig %q --namespace %s", r.world.cluster.Kubeconfig, s.namespace())
		if !r.world.exists(s, s.namespace()) || s.journal().State() == journal.Restored || !strings.Contains(r.command.Text(), hint) {
			s.Errorf("want the namespace and an open journal kept, with the command to inspect them")
		}
	})
	r.meanwhile()
	r.world.checkBystander(r.t)
	r.Run(r.t, "recover", r.id).Exits(0)
	r.each(func(s *scene) {
		if state := s.journal().State(); state != journal.Restored {
			s.Errorf("after recovery the journal stands at %s", state)
		} else if s.meanwhile != nil {
			s.note("kept, then recovered")
		}
	})
	if _, err := os.Stat(filepath.Dir(r.world.cluster.Kubeconfig)); err == nil {
		r.t.Errorf("the cluster outlived its recovery")
	}
}

// clogLink leaves a receiver that has stopped reading, so the toxic cannot be emptied before it is removed.
func clogLink(s *scene) {
	s.ask("worker", "/knobs/clog")
	s.until("the link to fill", func() bool { return s.ask("store", "/flooded") == "true" })
}

// forbidReplicas has the API server refuse to change any of the namespace's Deployments to that size.
func forbidReplicas(count int) func(*scene) {
	return func(s *scene) {
		admission, meta := s.run.world.AdmissionregistrationV1(), metav1.ObjectMeta{Name: s.namespace()}
		must(admission.ValidatingAdmissionPolicies().Create(s.Context(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}}}},
			Validations: []admissionv1.Validation{{Expression: fmt.Sprintf("request.namespace != %q || object.spec.replicas != %d", meta.Name, count)}},
		}}, metav1.CreateOptions{}))(s)
		must(admission.ValidatingAdmissionPolicyBindings().Create(s.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}}, metav1.CreateOptions{}))(s)
		s.until("the policy to hold", func() bool { return !s.mayScale(count) })
	}
}

func allowReplicas(s *scene) {
	harness.Must(s, s.run.world.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(s.Context(), s.namespace(), metav1.DeleteOptions{}))
	s.until("the policy to go", func() bool { return s.mayScale(1) })
}

func (s *scene) mayScale(count int) bool {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, count)
	_, err := s.deployments().Patch(s.Context(), "store", types.MergePatchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return err == nil
}

func finalize(finalizers string) func(*scene) {
	return func(s *scene) {
		patch := fmt.Appendf(nil, `{"metadata": {"finalizers": %s}}`, finalizers)
		must(s.deployments().Patch(s.Context(), "store", types.MergePatchType, patch, metav1.PatchOptions{}))(s)
	}
}

func unstick(s *scene) {
	r := s.run
	r.command.Says("The verdict stands", "deployment/store has the finalizer example.com/hold", "shakedown recover "+r.id)
	if unsigned := r.command.Summary().Unsigned; !unsigned.Has(verdict.TeardownIncomplete) {
		s.Errorf("want teardown_incomplete beside the verdict, got %v", unsigned)
	}
	finalize("null")(s)
	r.Run(s, "recover", r.id).Exits(0)
	gone(s)
	s.note("teardown_incomplete names the blocker")
}
