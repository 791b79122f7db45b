package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
)

const historyVersion = 1

// History is what the watch has seen of a namespace's containers. Kubernetes keeps only a container's
// last exit, and nothing of a deleted pod.
type History struct {
	Version int `json:"version"`
	// ResourceVersion is where the watch resumes.
	ResourceVersion string `json:"resource_version,omitempty"`
	// Gaps counts the times that events were lost. A pod may have restarted and gone in one of them.
	Gaps int `json:"gaps,omitempty"`
	// Containers is keyed by the pod's UID and the container's name.
	Containers map[string]ContainerHistory `json:"containers,omitempty"`
}

// ContainerHistory holds the restarts and exits of one container of one pod.
type ContainerHistory struct {
	Workload     string `json:"workload"`
	Pod          string `json:"pod,omitempty"`
	RestartCount int    `json:"restart_count,omitempty"`
	// Ran is whether the container's program has ever been started.
	Ran bool `json:"ran,omitempty"`
	// Exits is keyed by container ID.
	Exits map[string]Exit `json:"exits,omitempty"`
}

// An Exit is how a container ended.
type Exit struct {
	Code   int    `json:"code"`
	Reason string `json:"reason"`
	// Crash marks an exit that leads to a restart. It counts as a restart even if the pod is deleted first.
	Crash bool `json:"crash,omitempty"`
	// Seen is when the watch first showed it. The kubelet's own time is cut to the second, which would put it before its cause.
	Seen time.Time `json:"seen,omitzero"`
}

// A Tally counts the restarts and OOM kills of a workload's pods, including deleted ones.
type Tally struct {
	Restarts int
	OOMKills int
	// Unexplained counts the crashes by SIGKILL of which neither the kubelet nor the kernel can say whether they
	// were OOM kills.
	Unexplained int
}

// record only ever adds, so it does no harm to see a pod's state twice, or an older one after a newer.
func (h *History) record(pod Pod) {
	for _, status := range pod.statuses() {
		key := string(pod.UID) + "/" + status.Name
		runs := h.Containers[key]
		runs.Workload, runs.Pod = pod.Workload(), pod.Name
		runs.RestartCount = max(runs.RestartCount, int(status.RestartCount))
		runs.Ran = runs.Ran || status.State.Running != nil
		meantToRun := manifest.FindContainer(nil, &pod.Spec, status.Name) != nil && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && !pod.Terminating()
		for _, end := range []*corev1.ContainerStateTerminated{status.LastTerminationState.Terminated, status.State.Terminated} {
			if end == nil || end.ContainerID == "" {
				continue
			}
			if runs.Exits == nil {
				runs.Exits = map[string]Exit{}
			}
			known := runs.Exits[end.ContainerID]
			if known.Reason != oomKilled {
				known.Code, known.Reason = int(end.ExitCode), end.Reason
			}
			known.Crash, known.Seen = known.Crash || meantToRun, cmp.Or(known.Seen, time.Now())
			runs.Exits[end.ContainerID], runs.Ran = known, runs.Ran || end.Reason != startError
		}
		if runs.RestartCount > 0 || len(runs.Exits) > 0 {
			h.Containers[key] = runs
		}
	}
}

// startError is the reason of a container whose program the runtime could not start.
const startError = "StartError"

// longestStart is how long an attempt to start a container is taken to have hung before it failed.
const longestStart = 10 * time.Second

// startOutages lists as one outage the failures since origin to start a container that did start at another try. Its
// spec cannot have been the cause, though Kubernetes counts each as a restart.
func (h History) startOutages(origin time.Time) []evidence.Outage {
	var failures []time.Duration
	for _, runs := range h.Containers {
		for _, exit := range runs.Exits {
			if runs.Ran && exit.Reason == startError && exit.Seen.After(origin) {
				failures = append(failures, exit.Seen.Sub(origin))
			}
		}
	}
	if len(failures) == 0 {
		return nil
	}
	from, to := max(0, slices.Min(failures)-longestStart), slices.Max(failures)
	return []evidence.Outage{{Part: "the node, when asked to start a container,", From: evidence.Millis(from.Milliseconds()), To: evidence.Millis(to.Milliseconds())}}
}

// mostCrashes bounds what a crash loop adds to evidence.
const mostCrashes = 20

// Crashes lists the first since some time, dated from an origin.
func (h History) Crashes(origin, since time.Time) (all []evidence.Crash) {
	for key, runs := range h.Containers {
		_, container, _ := strings.Cut(key, "/")
		for id, exit := range runs.Exits {
			if !reasonWord.MatchString(exit.Reason) {
				exit.Reason = "Other"
			}
			if exit.Crash && exit.Seen.After(since) {
				all = append(all, evidence.Crash{
					At: evidence.Millis(exit.Seen.Sub(origin).Milliseconds()), Workload: runs.Workload, Pod: runs.Pod,
					Container: container, ContainerID: id, Code: exit.Code, Reason: exit.Reason,
				})
			}
		}
	}
	slices.SortFunc(all, func(a, b evidence.Crash) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.ContainerID, b.ContainerID))
	})
	return all[:min(len(all), mostCrashes)]
}

const oomKilled = "OOMKilled"

// Killed is the exit code of a process that got SIGKILL.
const Killed = 137

// tally joins two incomplete sources. The kubelet misses an OOM kill that restarts nothing, and may lose the
// reason of one that does. On cgroup v1 the rig misses a container that did not live until its next look.
func (h *History) tally(workload string, kills map[string]rig.OOMKills) (tally Tally) {
	// reported counts, for each pod, the kills that the kubelet saw and the rig has not counted for that container.
	reported := map[string]int{}
	for key, runs := range h.Containers {
		if runs.Workload != workload {
			continue
		}
		pod, _, _ := strings.Cut(key, "/")
		crashes := 0
		for id, exit := range runs.Exits {
			counted, watched := kills[pod].Containers[bareID(id)]
			if exit.Crash {
				crashes++
			}
			if exit.Reason == oomKilled && counted == 0 {
				reported[pod]++
			} else if exit.Crash && exit.Code == Killed && !watched && !kills[pod].Whole {
				tally.Unexplained++
			}
		}
		tally.Restarts += max(runs.RestartCount, crashes)
	}
	for pod, counted := range kills {
		if counted.Workload != workload {
			continue
		}
		if tally.OOMKills += counted.Total; counted.Whole {
			reported[pod] = max(0, reported[pod]-counted.Total)
		}
	}
	for _, more := range reported {
		tally.OOMKills += more
	}
	return tally
}

func (h *History) clone() History {
	clone := History{Version: historyVersion, ResourceVersion: h.ResourceVersion, Gaps: h.Gaps, Containers: map[string]ContainerHistory{}}
	for key, runs := range h.Containers {
		runs.Exits = maps.Clone(runs.Exits)
		clone.Containers[key] = runs
	}
	return clone
}
