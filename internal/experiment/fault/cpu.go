package fault

import (
	"context"
	"fmt"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// cpu lowers the processor time that a container's cgroup may use.
type cpu struct{ leased }

func (k cpu) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	report, err := k.measure(ctx, env, p)
	v := p.Victim
	switch {
	case err != nil:
		return evidence.Proof{}, err
	case report.Millicores != int64(p.Spec.Limit):
		return evidence.Proof{}, notYet("container %s of pod %s has a limit of %dm", v.Container, v.Pod, report.Millicores)
	case report.Throttled == 0:
		return evidence.Proof{}, notYet("container %s of pod %s has not needed more than %s; lower the limit, or add load", v.Container, v.Pod, p.Spec.Limit)
	}
	facts := v.facts()
	facts["limit_millicores"], facts["throttled_periods"] = field.Int(int(report.Millicores)), field.Int(int(report.Throttled))
	return evidence.Proof{Summary: fmt.Sprintf("container %s of pod %s was throttled at %s", v.Container, v.Pod, p.Spec.Limit), Facts: facts}, nil
}

func (k cpu) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	v := p.Victim
	return k.undo(ctx, env, p, func(report rig.ContainerFault, facts field.Set) (string, error) {
		if report.Millicores != report.UsualMillicores {
			return "", notYet("container %s of pod %s still has a limit of %dm", v.Container, v.Pod, report.Millicores)
		}
		facts["throttled_periods"] = field.Int(int(report.Throttled))
		return fmt.Sprintf("container %s of pod %s has its usual processor time", v.Container, v.Pod), nil
	})
}
