package fault

import (
	"context"
	"fmt"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// processPause freezes a container's processes, and later thaws them.
type processPause struct{ leased }

func (k processPause) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	report, err := k.measure(ctx, env, p)
	if err != nil {
		return evidence.Proof{}, err
	}
	v := p.Victim
	if report.Stopped == 0 || report.Stopped < report.Processes {
		return evidence.Proof{}, notYet("%d of %d processes are stopped in pod %s", report.Stopped, report.Processes, v.Pod)
	}
	facts := v.facts()
	facts["stopped_processes"] = field.Int(report.Stopped)
	return evidence.Proof{Summary: fmt.Sprintf("container %s of pod %s is stopped", v.Container, v.Pod), Facts: facts}, nil
}

func (k processPause) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	v := p.Victim
	return k.undo(ctx, env, p, func(report rig.ContainerFault, facts field.Set) (string, error) {
		if report.Stopped > 0 {
			return "", notYet("%d of %d processes are still stopped in pod %s", report.Stopped, report.Processes, v.Pod)
		}
		facts["woken_processes"] = field.Int(report.Processes)
		return fmt.Sprintf("container %s of pod %s is running", v.Container, v.Pod), nil
	})
}
