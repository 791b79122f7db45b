//go:build real

package torture

import (
	"fmt"
	"os"

	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

const apiPaused = `fault:
  kind: custom
  inject: {http: {url: "http://api:8080/knobs/pause"}}
  confirm: paused
  restore: {http: {url: "http://api:8080/knobs/resume"}}
  restored: "!paused"
` + gate

var customNotes = []string{"create configmaps", "patch configmaps", "patch configmaps"}

var restoringBatches = []batch{
	{group: nobody, name: "journal-alone", play: terminate, cases: []trial{
		{name: "journal-alone-scale", sample: true, scenario: storeDown, at: inForce, lands: downAndUp, inspect: undoneOnce, meanwhile: func(s *scene) {
			for _, name := range []string{"work", "checkout.json"} {
				harness.Must(s, os.RemoveAll(s.run.file(name)))
			}
		}},
		{name: "journal-alone-network", scenario: storeSlow, at: inForce, inspect: undoneOnce},
		{name: "journal-alone-custom", scenario: apiPaused, at: inForce, lands: customNotes, inspect: undoneOnce},
	}},
	{group: nobody, name: "secret-gone", prepare: needOperatorSecret, play: terminate, cases: []trial{
		{name: "recover-needs-no-secret", scenario: apiPaused, at: inForce, lands: customNotes, inspect: undoneOnce, meanwhile: func(s *scene) {
			harness.Must(s, os.Remove(s.run.Path("given")))
		}},
	}},
	{group: rollbacks, name: "changed-in-rollback", cases: []trial{{
		name: "restore-meets-changed-target", scenario: storeDown, at: aboutToRestore, meddle: replaceStore, lands: downAndUp[:1],
		want: verdict.TargetChanged, says: "deleted or replaced", after: func(s *scene) {
			if !s.run.command.Summary().Kept || !s.run.world.exists(s, s.namespace()) || s.journal().State() == journal.Restored {
				s.Errorf("want the namespace and an open journal kept")
			}
		},
	}}},
}

func needOperatorSecret(r *run) {
	r.repo.Edit("shakedown.yaml", "workers:", "secrets:\n  keys: {given: {operator: given}}\n\nworkers:")
	write(r.t, r.Path("given"), []byte("the operator's own"))
	write(r.t, r.SettingsPath(), fmt.Appendf(nil, "version: 1\nsecrets: {given: {file: %q}}\n", r.Path("given")))
}
