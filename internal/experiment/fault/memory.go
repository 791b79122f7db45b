package fault

import (
	"context"
	"fmt"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// memory takes a container's headroom away with a ballast inside its cgroup.
type memory struct{ leased }

func (k memory) plan(ctx context.Context, env Env, p *Plan, choice Choice) error {
	if err := k.leased.plan(ctx, env, p, choice); err != nil {
		return err
	}
	if p.Victim.MemoryLimit == 0 {
		return notFound(p.Spec.Target, "container %s has no memory limit", p.Victim.Container)
	}
	return nil
}

func (k memory) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	report, err := k.measure(ctx, env, p)
	if err != nil {
		return evidence.Proof{}, err
	}
	v, asked, steps := p.Victim, p.Spec.Headroom, report.Steps
	// A weak application may not live to see the last step, and that is the fault at work.
	exit, _ := env.Namespace.Exit(v.ContainerID)
	oomKilled := exit.Reason == "OOMKilled" || report.Exited && report.OOMKills > 0
	if len(steps) == 0 || len(steps) > len(asked) || len(steps) < len(asked) && !oomKilled {
		return evidence.Proof{}, notYet("the ballast in pod %s has made %d of %d steps", v.Pod, len(steps), len(asked))
	}
	facts := v.facts()
	for i, figures := range steps {
		if want := max(int64(asked[i]), rig.Margin); figures.Headroom() > want {
			return evidence.Proof{}, notYet("step %d left %d bytes of headroom, not %d", i+1, figures.Headroom(), want)
		}
		facts[fmt.Sprintf("step_%d_headroom_bytes", i+1)] = field.Int(int(figures.Headroom()))
	}
	last := steps[len(steps)-1]
	facts["cgroup_version"], facts["limit_bytes"] = field.Int(last.Version), field.Int(int(last.Limit))
	facts["ballast_bytes"], facts["oom_killed"] = field.Int(int(report.Ballast)), field.Bool(oomKilled)
	summary := fmt.Sprintf("the headroom of container %s in pod %s fell to %d KiB", v.Container, v.Pod, last.Headroom()>>10)
	return evidence.Proof{Summary: summary, Facts: facts}, nil
}

func (k memory) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	return k.undo(ctx, env, p, func(report rig.ContainerFault, facts field.Set) (string, error) {
		if report.Ballast > 0 {
			return "", notYet("the ballast in pod %s still holds %d bytes", p.Victim.Pod, report.Ballast)
		}
		if figures := report.Cgroup; figures.Limit > 0 {
			facts["headroom_bytes"], facts["oom_kills"] = field.Int(int(figures.Headroom())), field.Int(report.OOMKills)
		}
		return fmt.Sprintf("the ballast is gone from pod %s", p.Victim.Pod), nil
	})
}
