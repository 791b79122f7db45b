package rig

import (
	"context"
	"net/http"
	"time"
)

// A Request is an HTTP request that the rig sends and times, so that the path into the cluster does not count
// towards its latency or timeout. It is the application's data, and never goes into evidence.
type Request struct {
	Method  string        `json:"method"`
	URL     string        `json:"url"`
	Host    string        `json:"host,omitempty"`
	Header  http.Header   `json:"header,omitempty"`
	Body    []byte        `json:"body,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// Limit is how many bytes of the answer's body are read.
	Limit int64 `json:"limit"`
	// Turn is nil for a request that is sent at once.
	Turn *Turn `json:"turn,omitempty"`
}

// A Turn is a request's place in a stream.
type Turn struct {
	Stream string        `json:"stream"`
	Index  int           `json:"index"`
	Every  time.Duration `json:"every"`
}

// An Answer is the application's response to a Request.
type Answer struct {
	// Status is 0 where the connection failed or the request timed out.
	Status int         `json:"status,omitempty"`
	Header http.Header `json:"header,omitempty"`
	Body   []byte      `json:"body,omitempty"`
	Timing Timing      `json:"timing"`
}

// Exchange has the rig send a request, once. An error is always the harness's or the cluster's.
func (c *Client) Exchange(ctx context.Context, request Request) (Answer, error) {
	return call[Answer](ctx, c, PathExchange, request)
}
