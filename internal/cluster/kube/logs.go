package kube

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/scenarios"
)

// A logbook keeps the logs that Kubernetes would lose: it has none of a deleted pod, and only a container's last two.
// Following every container would cost the node an inotify instance for each.
type logbook struct {
	mu sync.Mutex
	// runs is keyed by container ID.
	runs map[string]*podlog.Log
	// messages holds what the runtime or the container itself gave as the cause of its end.
	messages map[string]string
}

// readLog returns once a run's log has begun to arrive, with a function that takes in the rest.
func (c *Client) readLog(ctx context.Context, pod Pod, options corev1.PodLogOptions, add func(time.Time, string)) (finish func()) {
	options.Timestamps = true
	stream, err := c.core.Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if err != nil {
		return func() { add(time.Now(), "no log: "+err.Error()) }
	}
	return func() {
		defer func() { _ = stream.Close() }()
		// A line that the stream's end has cut may hold half of a secret.
		for lines := bufio.NewReader(stream); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			stamp, text, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
			at, _ := time.Parse(time.RFC3339Nano, stamp)
			add(cmp.Or(at, time.Now()), text)
		}
	}
}

func (c *Client) writeLog(ctx context.Context, out io.Writer, pod Pod, container string) {
	log := podlog.Log{Source: pod.Name}
	c.readLog(ctx, pod, corev1.PodLogOptions{Container: container}, log.Add)()
	_, _ = io.WriteString(out, podlog.Merge([]podlog.Log{log}))
}

// keepLog begins to read one run of a container into the logbook, unless that has it already.
func (n *Namespace) keepLog(ctx context.Context, pod Pod, id string, options corev1.PodLogOptions) (finish func()) {
	n.logs.mu.Lock()
	log, known := &podlog.Log{Source: pod.Name + "/" + options.Container}, n.logs.runs[id] != nil
	if !known {
		n.logs.runs[id] = log
	}
	n.logs.mu.Unlock()
	if known {
		return func() {}
	}
	return n.client.readLog(ctx, pod, options, func(at time.Time, text string) {
		n.logs.mu.Lock()
		defer n.logs.mu.Unlock()
		log.Add(at, text)
	})
}

// keepEnded reads the logs of a pod's containers that have ended, or only of those that crashed.
func (n *Namespace) keepEnded(ctx context.Context, pod Pod, onlyCrashes bool) {
	for _, c := range pod.statuses() {
		end, previous := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated), c.State.Terminated == nil
		if end == nil {
			continue
		}
		if exit, _ := n.Exit(end.ContainerID); exit.Crash || !onlyCrashes {
			n.keepLog(ctx, pod, end.ContainerID, corev1.PodLogOptions{Container: c.Name, Previous: previous})()
			n.logs.mu.Lock()
			n.logs.messages[end.ContainerID] = end.Message
			n.logs.mu.Unlock()
		}
	}
}

// keepCrashLogs runs until the context ends.
func (n *Namespace) keepCrashLogs(ctx context.Context) {
	for ctx.Err() == nil {
		changed := n.Changed()
		for _, pod := range n.all() {
			n.keepEnded(ctx, pod, true)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// FollowLogs keeps all that a workload's pods write from now until they go, or the context ends. It returns once it has begun.
func (n *Namespace) FollowLogs(ctx context.Context, workload scenarios.Workload) {
	var opening sync.WaitGroup
	defer opening.Wait()
	for _, pod := range n.Pods(workload) {
		for _, c := range pod.statuses() {
			if c.State.Running != nil {
				opening.Go(func() { go n.keepLog(ctx, pod, c.ContainerID, corev1.PodLogOptions{Container: c.Name, Follow: true})() })
			}
		}
	}
}

// Logs returns the warning events, and the output of every container so far. All of it is raw, so it must be scrubbed,
// and stay on this machine.
func (n *Namespace) Logs(ctx context.Context) ([]podlog.Log, error) {
	events, err := n.warningEvents(ctx)
	logs := []podlog.Log{{Source: "kubernetes"}}
	for _, event := range events {
		logs[0].Add(lastSeen(event), fmt.Sprintf("warning: %s: %s: %s", subject(event), event.Reason, event.Message))
	}
	for _, pod := range n.all() {
		n.keepEnded(ctx, pod, false)
		for _, c := range pod.statuses() {
			if c.State.Running != nil {
				n.keepLog(ctx, pod, c.ContainerID, corev1.PodLogOptions{Container: c.Name})()
			}
		}
	}
	n.logs.mu.Lock()
	defer n.logs.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(n.logs.runs)) {
		log := n.logs.runs[id].Copy()
		if exit, ended := n.Exit(id); ended {
			if message := n.logs.messages[id]; message != "" {
				log.Add(exit.Seen, message)
			}
			log.Add(exit.Seen, fmt.Sprintf("[exited with code %d: %s]", exit.Code, exit.Reason))
			if exit.Crash {
				log.Crashed = id
			}
		}
		logs = append(logs, log)
	}
	return logs, err
}
