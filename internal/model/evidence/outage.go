package evidence

import (
	"fmt"
	"time"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// An Outage is a time in which a part of the test's own machinery did not answer. What the
// application did or failed to do in that time says nothing about the candidate.
type Outage struct {
	// Part is for people: "the API server", or "the kubelet".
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

// Excuse makes cluster_unhealthy of a finding that the outage may have caused, and still says what was found.
func (o Outage) Excuse(f verdict.Finding) verdict.Finding {
	return verdict.Found(verdict.ClusterUnhealthy, "%s, so the candidate is not blamed for this: %s", o, f.Sentence())
}
