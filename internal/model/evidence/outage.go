package evidence

import (
	"fmt"
	"time"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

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
