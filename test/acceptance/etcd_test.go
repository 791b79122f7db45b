//go:build real

package acceptance

import (
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/test/harness"
)

func TestEtcdQualifies(t *testing.T) {
	i := harness.New(t)
	repo := harness.Copy(t, "examples/etcd").Review(i)
	p := i.Qualify(t, repo).Exits(0)
	i.Verify(t, p.Summary().Out, "--commit", repo.Git("rev-parse", "HEAD")).Exits(0)

	for _, name := range []string{"leader-partitioned", "leader-deaf"} {
		s := harness.Scenario(t, p.Evidence(), name)
		facts := s.Experiment.Activation.Facts
		if len(s.Judgement.Control.Violated) != 1 || !facts["other_pods"].Equal(field.Int(2)) || !facts["delivered_in"].Equal(field.Int(0)) {
			t.Errorf("%s: want a leader cut off from two peers and a control that read stale data, got %v and %+v", name, facts, s.Judgement.Control)
		}
	}
}
