package evidence

import (
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A Record is what one experiment observed, after redaction.
type Record struct {
	// Started is the origin of every Millis in the record.
	Started  time.Time `json:"started"`
	Identity Identity  `json:"identity,omitzero"`
	// FaultRecord is that of a scenario's single fault. Faults holds those of several, by ID.
	FaultRecord
	Faults       map[string]FaultRecord `json:"faults,omitempty"`
	Marks        []Mark                 `json:"marks,omitempty"`
	Observations []Observation          `json:"observations,omitempty"`
	// Samples is the total number of samples, which reveals a missing observation.
	Samples int `json:"samples,omitempty"`
	// Delays are the periods in which single fields were not read, because their probe was slow.
	Delays  []Delay         `json:"delays,omitempty"`
	Outages []Outage        `json:"outages,omitempty"`
	Traffic *traffic.Digest `json:"traffic,omitempty"`
	Incidents
	// Findings are those that cannot be derived from the observations, such as a target that changed.
	Findings verdict.Findings `json:"findings,omitempty"`
}

// Incidents are what befell the pods during the steps. They explain a verdict, and never decide one.
type Incidents struct {
	// Warnings counts Kubernetes warning events by reason.
	Warnings map[string]int `json:"warnings,omitempty"`
	Crashes  []Crash        `json:"crashes,omitempty"`
	// Turnover counts, for each workload, the processes that were replaced inside a container which kept running.
	Turnover map[string]int `json:"turnover,omitempty"`
}

// A Crash is the end of a container that was meant to keep running.
type Crash struct {
	// At is when the kubelet reported it.
	At          Millis `json:"at_ms"`
	Workload    string `json:"workload"`
	Pod         string `json:"pod"`
	Container   string `json:"container"`
	ContainerID string `json:"container_id"`
	Code        int    `json:"exit_code"`
	Reason      string `json:"reason"`
}

// OwnCrashes leaves out those that a fault was meant to cause.
func (r Record) OwnCrashes(rules Rules) []Crash {
	return slices.DeleteFunc(slices.Clone(r.Crashes), func(c Crash) bool {
		return slices.ContainsFunc(rules.AllFaults(), func(f FaultRules) bool {
			proof := r.Fault(f.ID).Activation
			return f.Kind == scenarios.ContainerKill && proof != nil && proof.Facts["container_id"].Text() == c.ContainerID
		})
	})
}

// Millis is a time span in milliseconds.
type Millis int64

// Std converts to the standard library's type.
func (m Millis) Std() time.Duration { return time.Duration(m) * time.Millisecond }

// An Identity holds the exact cluster, namespace and pods that preflight found, before any fault.
type Identity struct {
	ClusterUID   string     `json:"cluster_uid"`
	Namespace    string     `json:"namespace"`
	NamespaceUID string     `json:"namespace_uid"`
	Contract     string     `json:"contract"`
	Rig          string     `json:"rig,omitempty"`
	Workloads    []Workload `json:"workloads,omitempty"`
}

// A Workload identifies a workload and its pods.
type Workload struct {
	// Name is kind/name.
	Name string `json:"name"`
	UID  string `json:"uid"`
	Pods []Pod  `json:"pods,omitempty"`
}

// A Pod identifies a pod and its containers.
type Pod struct {
	Name       string      `json:"name"`
	UID        string      `json:"uid"`
	Containers []Container `json:"containers,omitempty"`
}

// A Container identifies a container and its image.
type Container struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Image is the image's ID, as the kubelet reports it.
	Image string `json:"image"`
}

// A Mark is a moment in an experiment. Marks divide the observations into phases.
type Mark struct {
	Event Event `json:"event"`
	// Step counts from 1, for the events that belong to a step.
	Step int `json:"step,omitempty"`
	// Fault is an ID, for the events that belong to one of several faults.
	Fault string `json:"fault,omitempty"`
	At    Millis `json:"at_ms"`
}

// Same reports whether two marks are for the same moment of an experiment, whatever their times.
func (m Mark) Same(other Mark) bool {
	return m.Event == other.Event && m.Step == other.Step && m.Fault == other.Fault
}

// An Event names what happened at a mark.
type Event string

// The events, roughly in order.
const (
	// Unharmed begins a control's first pass, which runs without the fault.
	Unharmed Event = "unharmed"
	// Begun begins the scenario's steps. The harness's counters count from here.
	Begun     Event = "begun"
	StepBegun Event = "step"
	StepEnded Event = "step_ended"
	// Injecting comes after the observation that `before` reads, and just before the fault is applied.
	Injecting Event = "injecting"
	Applied   Event = "applied"
	// Activated opens the fault's window, and Restoring closes it.
	Activated  Event = "activated"
	Restoring  Event = "restoring"
	Restored   Event = "restored"
	Converging Event = "converging"
	// Settled ends convergence, and opens the quiet period.
	Settled Event = "settled"
	Ended   Event = "ended"
)

// IsOfFault reports whether each fault has the event once, where the experiment has the others once.
func (e Event) IsOfFault() bool {
	return slices.Contains([]Event{Injecting, Applied, Activated, Restoring, Restored}, e)
}

// A Delay is the longest gap between two readings of a field in one phase. Only excessive gaps are recorded.
type Delay struct {
	Field string `json:"field"`
	Phase int    `json:"phase"`
	Gap   Millis `json:"gap_ms"`
}

// Delay notes that a field went unread for too long in the newest phase.
func (r *Record) Delay(name string, gap Millis) {
	delay := Delay{Field: name, Phase: len(r.Marks), Gap: gap}
	r.Delays = slices.DeleteFunc(slices.Clone(r.Delays), func(d Delay) bool {
		same := d.Field == name && d.Phase == delay.Phase
		if same {
			delay.Gap = max(gap, d.Gap)
		}
		return same
	})
	r.Delays = append(r.Delays, delay)
}

// Find returns a mark and the number of the phase that it opens, or 0 if there is no such mark. It takes several faults
// for one, which is injected with the first of them and restored with the last.
func (r Record) Find(event Event, step int) (Mark, int) {
	if event == Restoring || event == Restored {
		return r.lastOfAll(event)
	}
	return r.find(func(m Mark) bool { return m.Event == event && m.Step == step })
}

// FindOf is Find for an event of one fault.
func (r Record) FindOf(event Event, fault string) (Mark, int) {
	return r.find(func(m Mark) bool { return m.Event == event && m.Fault == fault })
}

func (r Record) find(matches func(Mark) bool) (Mark, int) {
	if i := slices.IndexFunc(r.Marks, matches); i >= 0 {
		return r.Marks[i], i + 1
	}
	return Mark{}, 0
}

// lastOfAll finds the last mark of an event, once every fault that was injected has one.
func (r Record) lastOfAll(event Event) (last Mark, phase int) {
	for i, mark := range r.Marks {
		switch mark.Event {
		case event:
			last, phase = mark, i+1
		case Injecting:
			if _, own := r.FindOf(event, mark.Fault); own == 0 {
				return Mark{}, 0
			}
		}
	}
	return last, phase
}

// An Outage is a period in which part of the cluster or the harness did not answer. The candidate is not blamed for what
// happened during it.
type Outage struct {
	// Part is a phrase such as "the API server" or "the kubelet".
	Part string `json:"part"`
	From Millis `json:"from_ms"`
	To   Millis `json:"to_ms"`
	// Ongoing is whether the part still did not answer at To.
	Ongoing bool `json:"ongoing,omitempty"`
}

func (o Outage) String() string {
	length := (o.To - o.From).Std().Round(100 * time.Millisecond)
	switch {
	case o.Ongoing:
		return o.Part + " stopped answering"
	case length == 0:
		return o.Part + " was interrupted"
	}
	return fmt.Sprintf("%s did not answer for %s", o.Part, length)
}

// Excuse turns a finding that the outage may have caused into cluster_unhealthy, and keeps its text.
func (o Outage) Excuse(f verdict.Finding) verdict.Finding {
	return verdict.Found(verdict.ClusterUnhealthy, "%s, so the candidate is not blamed for this: %s", o, f.Sentence())
}
