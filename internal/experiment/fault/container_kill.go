package fault

import (
	"context"
	"fmt"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// containerKill sends SIGKILL to a container's processes, and leaves the restart to the kubelet.
type containerKill struct{ inContainer }

func (containerKill) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	v := p.Victim
	exit, exited := env.Namespace.Exit(v.ContainerID)
	if !exited {
		if _, err := v.present(ctx, env); err != nil {
			return evidence.Proof{}, err
		}
		return evidence.Proof{}, notYet("container %s of pod %s has not exited", v.Container, v.Pod)
	}
	if exit.Code != kube.Killed {
		return evidence.Proof{}, changed("container %s of pod %s exited with %d, not %d", v.Container, v.Pod, exit.Code, kube.Killed)
	}
	facts := v.facts()
	facts["exit_code"] = field.Int(exit.Code)
	return evidence.Proof{Summary: fmt.Sprintf("container %s of pod %s exited with %d", v.Container, v.Pod, exit.Code), Facts: facts}, nil
}

func (k containerKill) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	return k.undo(ctx, env, p, func(rig.ContainerFault, field.Set) (string, error) { return neverApplied.Summary, nil })
}
