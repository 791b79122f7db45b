//go:build real

package fault

import (
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A specimen is how one kind is put through its paces.
type specimen struct {
	spec scenarios.Fault
	// broken looks for the fault's effect without taking its word.
	broken func(*bench, Plan)
	// unproved is why a kind that needs traffic has no proof before any.
	unproved string
	// activation and restoration are facts that the proofs must hold.
	activation, restoration []string
	// restart upsets the target while the fault is in force, and afterRestart is what Restore then finds.
	restart      func(*bench)
	afterRestart verdict.Code
}

func get(url string) []scenarios.Probe {
	return []scenarios.Probe{{HTTP: &scenarios.HTTPProbe{URL: url}}}
}

var specimens = map[scenarios.FaultKind]specimen{
	scenarios.PodDelete: {
		spec: scenarios.Fault{Kind: scenarios.PodDelete, Target: app, Grace: new(scenarios.Duration(0))},
		broken: func(b *bench, p Plan) {
			b.settle()
			if b.pod().Name == p.Victim.Pod || b.mutations("delete", "pods") != 1 {
				b.Fatalf("want one pod deleted, got %d", b.mutations("delete", "pods"))
			}
		},
		activation: []string{"pod_uid"}, restoration: []string{"pod_uid", "replacement_uid"},
		restart: func(b *bench) { b.settle(); b.replacePods() },
	},
	scenarios.ContainerKill: {
		spec: scenarios.Fault{Kind: scenarios.ContainerKill, Target: app},
		broken: func(b *bench, p Plan) {
			b.settle()
			must(b.T, Inject(b.ctx, b.Env, p)) // now there is a second container to spare
			b.whole()
			if restarts := b.tally(app).Restarts; restarts != 1 {
				b.Fatalf("want one restart, got %d", restarts)
			}
		},
		activation: []string{"container_id", "exit_code"}, restoration: []string{"replacement_container_id"},
		restart: (*bench).replacePods, afterRestart: verdict.TargetChanged,
	},
	scenarios.ProcessPause: {
		spec:       scenarios.Fault{Kind: scenarios.ProcessPause, Target: app, Container: "main"},
		broken:     func(b *bench, _ Plan) { b.expectSilence(urlOf(b.pod(), "/lamp")) },
		activation: []string{"stopped_processes"}, restoration: []string{"woken_processes"},
		restart: func(b *bench) {
			b.prove("kill", Confirm, b.inject(scenarios.Fault{Kind: scenarios.ContainerKill, Target: app}), "")
		},
	},
	scenarios.Scale: {
		spec: scenarios.Fault{Kind: scenarios.Scale, Target: app, Replicas: new(0)},
		broken: func(b *bench, _ Plan) {
			if _, err := b.get("http://app:8080/lamp", time.Second); err == nil {
				b.Fatal("a workload with no pods answered")
			}
		},
		activation: []string{"workload_uid", "original_replicas"}, restoration: []string{"ready_replicas"},
		restart: (*bench).recreateWorkload, afterRestart: verdict.TargetChanged,
	},
	scenarios.Network: {
		spec: scenarios.Fault{
			Kind: scenarios.Network, Link: []string{"target"},
			Toxic: &scenarios.Toxic{Type: "limit_data", Attributes: map[string]int64{"bytes": 0}},
		},
		broken:     func(b *bench, _ Plan) { b.expect("/call", "lost") },
		unproved:   "no bytes",
		activation: []string{"rig", "bytes", "connections_hit"}, restoration: []string{"rig", "other_toxics", "freed"},
		// A restart of the rig would upset the other benches, so it has a test of its own.
		restart: (*bench).replacePods,
	},
	scenarios.Rollout: {
		spec: scenarios.Fault{Kind: scenarios.Rollout, Target: app},
		broken: func(b *bench, p Plan) {
			if b.settle(); slices.Contains(p.Pods, string(b.pod().UID)) {
				b.Fatal("the old pod is still there")
			}
		},
		activation: []string{"pod_uid", "old_pods"}, restoration: []string{"ready_replicas"},
		restart: func(b *bench) { b.settle(); b.replacePods() },
	},
	scenarios.Partition: {
		spec:     scenarios.Fault{Kind: scenarios.Partition, Target: app, From: []string{scenarios.Everyone}, Direction: scenarios.BothWays},
		broken:   func(b *bench, _ Plan) { b.expectSilence(urlOf(b.pod(), "/call")); b.expect("/lamp", "0") },
		unproved: "no packet", activation: []string{"pod_uid", "packets_dropped"}, restoration: []string{"delivered_in"},
		restart: (*bench).replacePods, afterRestart: verdict.TargetChanged,
	},
	scenarios.HTTP: {
		spec:     scenarios.Fault{Kind: scenarios.HTTP, Witness: "target", Respond: &scenarios.FaultResponse{Status: 503, JSON: new(field.Int(7))}},
		broken:   func(b *bench, _ Plan) { b.expect("/call", "7") },
		unproved: "no matching HTTP call", activation: []string{"calls"}, restoration: []string{"calls"},
		restart: (*bench).replacePods,
	},
	scenarios.Callbacks: {
		spec: scenarios.Fault{Kind: scenarios.Callbacks, Witness: "hooks", Copies: 3},
		broken: func(b *bench, _ Plan) {
			b.expect("/call?http://hooks/", "")
			b.until("the callbacks", func() bool {
				status, err := b.Rig.Status(b.ctx)
				return err == nil && status.Witnesses["hooks"].Figures[field.PendingCallbacks] == 0
			})
			b.expect("/hooks", "3")
		},
		unproved: "no matching call with a callback", activation: []string{"calls"}, restoration: []string{"calls"},
		restart: (*bench).replacePods,
	},
	scenarios.DNS: {
		spec:     scenarios.Fault{Kind: scenarios.DNS, Target: app},
		broken:   func(b *bench, _ Plan) { b.expect("/resolve?app", "false") },
		unproved: "no matching lookup", activation: []string{"calls"}, restoration: []string{"calls"},
		restart: (*bench).replacePods,
	},
	scenarios.CPU: {
		spec:     scenarios.Fault{Kind: scenarios.CPU, Target: app, Limit: 100},
		broken:   func(b *bench, _ Plan) { b.expect("/spin", "true") },
		unproved: "has not needed more", activation: []string{"limit_millicores", "throttled_periods"}, restoration: []string{"throttled_periods"},
		restart: (*bench).restartContainer,
	},
	scenarios.Memory: {
		spec: scenarios.Fault{Kind: scenarios.Memory, Target: app, Headroom: []scenarios.Bytes{32 << 20, 0}},
		broken: func(b *bench, p Plan) {
			for range 50 {
				must(b.T, Renew(b.ctx, b.Env, p))
			}
			if b.expect("/lamp", "0"); b.containerID() != p.Victim.ContainerID {
				b.Fatal("an idle process did not survive the margin")
			}
			if !b.ballasted() {
				b.Fatal("the ballast is not charged to the container")
			}
		},
		activation: []string{"step_1_headroom_bytes", "step_2_headroom_bytes"}, restoration: []string{"headroom_bytes", "oom_kills"},
		restart: func(b *bench) {
			victim := b.containerID()
			_, _ = b.get(urlOf(b.pod(), "/allocate"), time.Minute)
			b.awaitOOMKill(victim)
		},
	},
	scenarios.ConfigSkew: {
		spec: scenarios.Fault{Kind: scenarios.ConfigSkew, Target: app, Env: map[string]string{"COLOUR": "green"}},
		broken: func(b *bench, _ Plan) {
			if colours := b.colours(); !slices.Equal(colours, []string{"blue", "green"}) {
				b.Fatalf("want a blue pod and a green one, got %v", colours)
			}
		},
		activation: []string{"configuration", "extra_configuration"},
		restart:    (*bench).replacePods,
	},
	scenarios.Custom: {
		spec:   scenarios.Fault{Kind: scenarios.Custom, Inject: get("http://app:8080/lamp/up"), Restore: get("http://app:8080/lamp/down")},
		broken: func(b *bench, _ Plan) { b.expect("/lamp", "1") },
		// The application forgets the fault as it restarts, so it is put back for the restore probe to undo.
		restart: func(b *bench) { b.restartContainer(); b.expect("/lamp/up", "") },
	},
}

func TestConformance(t *testing.T) {
	tests := map[string]func(*bench){}
	for name := range kinds {
		s, ok := specimens[name]
		if !ok {
			t.Fatalf("kind %s has no specimen", name)
		}
		tests[string(name)] = func(b *bench) {
			s.lateInject(b)
			s.lifecycle(b)
			s.restarted(b)
		}
	}
	for name, test := range hardCases {
		tests[name] = test
	}
	sideBySide(t, candidate(t), tests)
}

func (s specimen) lateInject(b *bench) {
	before := b.containerID()
	p := b.prepare(s.spec)
	b.prove("restore with no inject", Restore, p, "")
	b.prove("restore again with no inject", Restore, p, "")
	wantCode(b.T, "late inject", Inject(b.ctx, b.Env, p), verdict.FaultNotActivated)
	b.runOut(Confirm, p, verdict.FaultNotActivated, "")
	if b.whole(); b.containerID() != before {
		b.Fatal("the late inject replaced the container")
	}
}

func (s specimen) lifecycle(b *bench) {
	p := b.inject(s.spec)
	must(b.T, Inject(b.ctx, b.Env, p))
	if s.spec.Kind.Traits().NeedsTraffic {
		b.runOut(Confirm, p, verdict.FaultNotActivated, s.unproved)
		s.broken(b, p)
	}
	activation := b.prove("confirm", Confirm, p, "")
	s.broken(b, p)
	must(b.T, Renew(b.ctx, b.Env, p))

	env, journalled := b.elsewhere(p)
	restoration, err := Restore(b.ctx, env, journalled)
	must(b.T, err)
	b.Logf("restore: %s %v", restoration.Summary, restoration.Facts)
	b.prove("restore again", Restore, p, "")
	b.whole()

	for _, name := range s.activation {
		if _, ok := activation.Facts[name]; !ok {
			b.Errorf("the proof of activation lacks %s", name)
		}
	}
	for _, name := range s.restoration {
		if _, ok := restoration.Facts[name]; !ok {
			b.Errorf("the proof of restoration lacks %s", name)
		}
	}

	before := b.containerID()
	_ = Inject(b.ctx, b.Env, p) // what it says depends on the kind; what it does must be nothing
	if b.whole(); b.containerID() != before {
		b.Fatal("an inject after the restoration replaced the container")
	}
}

func (s specimen) restarted(b *bench) {
	p := b.inject(s.spec)
	s.restart(b)
	b.prove("restore after a restart", Restore, p, s.afterRestart)
	if s.afterRestart == "" {
		b.whole()
	}
}
