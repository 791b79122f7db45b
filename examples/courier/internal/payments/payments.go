// Package payments calls the outside service that charges for a case. The service does not deduplicate, so
// a repeated call is a repeated charge.
package payments

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/shakedown/shakedown/examples/courier/internal/job"
	"github.com/shakedown/shakedown/examples/courier/internal/retry"
)

const (
	// timeout is generous because giving up turns a slow answer into an unknown one.
	timeout    = time.Minute
	maxReceipt = 4 << 10
)

// A Client sends each charge at most once.
type Client struct {
	url  string
	http *http.Client

	obeyRetryAfter bool
}

// New returns a client of the service at url.
func New(url string, obeyRetryAfter bool) *Client {
	return &Client{url: url, obeyRetryAfter: obeyRetryAfter, http: &http.Client{
		// A fresh connection for each call keeps "could not connect" apart from "no answer", and gives
		// net/http no reason to resend by itself. Nor may a redirect.
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}}
}

// throttled is the service's word that it has not charged, and how long it wants to be left alone.
type throttled time.Duration

func (t throttled) Error() string { return fmt.Sprintf("payments is busy for %s", time.Duration(t)) }

// Charge pays for one case. It tries again only if it could not connect or was turned away, since no money has moved then.
func (c *Client) Charge(ctx context.Context, id string, number int) job.Call {
	var call job.Call
	err := retry.Do(ctx, "reach payments", func() (err error) {
		call, err = c.post(ctx, id, number)
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			return err
		}
		if wait, ok := errors.AsType[throttled](err); ok {
			if c.obeyRetryAfter {
				retry.Sleep(ctx, time.Duration(wait))
			}
			return err
		}
		return retry.Stop(err)
	})
	if err != nil {
		slog.Error("the outcome of a charge is unknown", "job", id, "case", number, "error", err)
		return job.Call{State: job.Ambiguous}
	}
	return call
}

func (c *Client) post(ctx context.Context, id string, number int) (job.Call, error) {
	body, err := json.Marshal(struct {
		Job  string `json:"job"`
		Case int    `json:"case"`
	}{id, number})
	if err != nil {
		return job.Call{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return job.Call{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return job.Call{}, err
	}
	defer func() { _ = response.Body.Close() }()

	if response.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // without one, the usual pause applies
		return job.Call{}, throttled(time.Duration(seconds) * time.Second)
	}
	switch response.StatusCode / 100 {
	case 2:
		receipt, err := io.ReadAll(io.LimitReader(response.Body, maxReceipt))
		return job.Call{State: job.Succeeded, Receipt: receipt}, err
	case 4:
		return job.Call{State: job.Rejected}, nil
	}
	// A server or a gateway can fail after the money has moved.
	return job.Call{}, fmt.Errorf("payments answered %s", response.Status)
}
