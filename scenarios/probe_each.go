package scenarios

import "github.com/shakedown/shakedown/internal/model/field"

// A Reply is what came from a Service, or from one pod where each pod was asked.
type Reply[T any] struct {
	Pod    string
	Answer T
	// Failure says why a pod has no answer. A Service's failure is that of the whole probe.
	Failure ProbeFailure
}

// StatusNoAnswer is the HTTP status of a pod that gave no answer. It is an error to any condition on a range of statuses.
const StatusNoAnswer = 599

// offerReplies offers a Service's answer as it is, and those of a workload's pods as the list pods. A pod with no answer
// offers what is in silent.
func offerReplies[T any](each Workload, replies []Reply[T], offer func(T) field.Set, silent field.Set) field.Set {
	if each.Name == "" {
		return offer(replies[0].Answer)
	}
	pods := make([]field.Value, len(replies))
	for i, r := range replies {
		answer := silent
		if r.Failure == "" {
			answer = offer(r.Answer)
		}
		pods[i] = field.MapOf(answer.With("", field.Set{"pod": field.String(r.Pod), "error": field.String(string(r.Failure))}))
	}
	return field.Set{"pods": field.ListOf(pods)}
}
