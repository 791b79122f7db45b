package rig

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A DialFunc connects to the rig's ControlPort. The connection must outlive the context.
type DialFunc func(context.Context) (net.Conn, error)

// A Client controls one instance of the rig. All requests and tunnels share one HTTP/2 connection, which is
// dialled again when it breaks. Once the rig has restarted, every method returns a target_changed finding.
type Client struct {
	transport *http.Transport
	token     string
	instance  string
	open      context.Context
	close     context.CancelFunc
}

// NewClient does no I/O. The instance is what Identify returned at preflight.
func NewClient(dial DialFunc, token, instance string) *Client {
	c := &Client{token: token, instance: instance}
	c.open, c.close = context.WithCancel(context.Background())
	c.transport = &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			// Every request waits for this one dial, so it has a deadline of its own.
			ctx, cancel := context.WithTimeout(c.open, 15*time.Second)
			defer cancel()
			conn, err := dial(ctx)
			if err == nil {
				context.AfterFunc(c.open, func() { _ = conn.Close() })
			}
			return conn, err
		},
		Protocols:          new(http.Protocols),
		HTTP2:              &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 10 * time.Second},
		MaxConnsPerHost:    1,
		DisableCompression: true,
	}
	c.transport.Protocols.SetUnencryptedHTTP2(true)
	return c
}

// Identify returns the random ID of the rig that is running now.
func Identify(ctx context.Context, dial DialFunc, token string) (string, error) {
	c := NewClient(dial, token, "")
	defer c.Close()
	return call[string](ctx, c, PathIdentify, struct{}{})
}

// Close ends the connection, and every tunnel with it.
func (c *Client) Close() { c.close() }

// Instance is the rig that this client is bound to.
func (c *Client) Instance() string { return c.instance }

// HolderToken derives the token for one fault's holder process. The holder runs among the application's
// processes, so it must never see the rig's own token.
func (c *Client) HolderToken(id string) string {
	mac := hmac.New(sha256.New, []byte(c.token))
	mac.Write([]byte(id))
	return hex.EncodeToString(mac.Sum(nil))
}

// Ping makes one round trip on the connection that the client's tunnels share.
func (c *Client) Ping(ctx context.Context) error {
	_, err := call[string](ctx, c, PathIdentify, struct{}{})
	return err
}

// Status returns the witnesses' counts.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, PathStatus, struct{}{})
}

// Recount resets the witnesses' counts to zero. It is idempotent for each pass.
func (c *Client) Recount(ctx context.Context, pass string) error {
	_, err := call[struct{}](ctx, c, PathRecount, RecountRequest{Pass: pass})
	return err
}

// Arm sets a gate for the nth call to a witness from now on. Arming the same ID again changes nothing.
func (c *Client) Arm(ctx context.Context, id, witness string, nth int) error {
	_, err := call[Gate](ctx, c, PathGate, GateRequest{Verb: Arm, ID: id, Witness: witness, Call: nth})
	return err
}

// Await returns once the gate has been reached or released.
func (c *Client) Await(ctx context.Context, id string) (Gate, error) {
	return call[Gate](ctx, c, PathGate, GateRequest{Verb: Await, ID: id})
}

// Release sends the held response. The gate never holds a call again, even if it is armed later.
func (c *Client) Release(ctx context.Context, id string) (Gate, error) {
	return call[Gate](ctx, c, PathGate, GateRequest{Verb: Release, ID: id})
}

// Link injects, reads, renews or restores a fault on a link. A refusal comes back as a *Problem.
func (c *Client) Link(ctx context.Context, request LinkRequest) (LinkFault, error) {
	return call[LinkFault](ctx, c, PathFault, request)
}

func call[T any](ctx context.Context, c *Client, path string, request any) (T, error) {
	var none T
	body, err := json.Marshal(request)
	if err != nil {
		return none, fmt.Errorf("encode a request to the rig: %w", err)
	}
	answer, err := c.post(ctx, path, http.Header{}, bytes.NewReader(body))
	if err != nil {
		return none, err
	}
	defer func() { _ = answer.Close() }()
	return readReply[T](answer)
}

func (c *Client) post(ctx context.Context, path string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://rig"+path, body)
	if err != nil {
		return nil, fmt.Errorf("make a request to the rig: %w", err)
	}
	request.Header = header
	header.Set(TokenHeader, c.token)
	header.Set(InstanceHeader, c.instance)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach the rig: %w", err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusGone:
		return nil, verdict.Found(verdict.TargetChanged, "the rig restarted, and lost its counts and its faults")
	case http.StatusUnauthorized:
		return nil, verdict.Found(verdict.TargetChanged, "the rig does not know this experiment's token")
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // the status alone is enough to go on
	if response.StatusCode == http.StatusBadGateway {
		return nil, fmt.Errorf("%w: %s", ErrUnreachable, bytes.TrimSpace(reason))
	}
	return nil, fmt.Errorf("the rig answered %d: %s", response.StatusCode, bytes.TrimSpace(reason))
}
