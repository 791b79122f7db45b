package live

import (
	"context"
	"regexp"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// probeAccess is how probes get into the namespace. The rig's tunnel goes straight to Services, so a probe
// never crosses a link and cannot be mistaken for the application's traffic.
type probeAccess struct {
	*rig.Client
	namespace *kube.Namespace
}

func (a probeAccess) Ping(ctx context.Context) error {
	_, err := a.Status(ctx)
	return err
}

func (a probeAccess) Pods(workload scenarios.Workload) []probe.Pod {
	var pods []probe.Pod
	for _, pod := range a.namespace.Pods(workload) {
		if status, ok := pod.Container(""); ok && status.State.Running != nil && !pod.Terminating() {
			pods = append(pods, probe.Pod{Name: pod.Name, IP: pod.Status.PodIP})
		}
	}
	return pods
}

// cannotStart matches the errors of runc and crun. They have no code, and quote the command, which may hold a secret.
var cannotStart = regexp.MustCompile(`exec: "|executable file .* not found|exists but it is not executable`)

func (a probeAccess) Exec(ctx context.Context, pod, container string, command []string) ([]byte, int, error) {
	output, err := a.namespace.Exec(ctx, pod, container, command, nil)
	if output.Truncated {
		return nil, 0, probe.ErrTooLong
	} else if err != nil && cannotStart.MatchString(err.Error()) {
		return nil, 0, probe.Failure("its program is not in the image, or cannot be run")
	}
	return output.Stdout, output.ExitCode, err
}
