package evidence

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
