package live

import (
	"context"
	"net"
	"regexp"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// reach is how probes get into the namespace. The rig's tunnel goes straight to Services, so a probe
// never crosses a link and cannot pass for the application's traffic.
type reach struct {
	namespace *kube.Namespace
	rig       *rig.Client
}

func (r reach) Dial(ctx context.Context, address string) (net.Conn, error) {
	return r.rig.Dial(ctx, address)
}

func (r reach) Exchange(ctx context.Context, request rig.Request) (rig.Answer, error) {
	return r.rig.Exchange(ctx, request)
}

func (r reach) Ping(ctx context.Context) error {
	_, err := r.rig.Status(ctx)
	return err
}

func (r reach) Pods(workload scenarios.Workload) []probe.Pod {
	var pods []probe.Pod
	for _, pod := range r.namespace.Pods(workload) {
		if status, ok := pod.Container(""); ok && status.State.Running != nil && !pod.Terminating() {
			pods = append(pods, probe.Pod{Name: pod.Name, IP: pod.Status.PodIP})
		}
	}
	return pods
}

// cannotStart is how runc and crun say it. They have only words, which quote the command.
var cannotStart = regexp.MustCompile(`exec: "|executable file .* not found|exists but it is not executable`)

func (r reach) Exec(ctx context.Context, pod, container string, command []string) ([]byte, int, error) {
	output, err := r.namespace.Exec(ctx, pod, container, command, nil)
	if output.Truncated {
		return nil, 0, probe.ErrTooLong
	} else if err != nil && cannotStart.MatchString(err.Error()) {
		return nil, 0, probe.Failure("its program is not in the image, or cannot be run")
	}
	return output.Stdout, output.ExitCode, err
}
