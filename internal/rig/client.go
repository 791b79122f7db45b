package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A DialFunc connects to the rig's ControlPort. The connection must outlive the context.
type DialFunc func(context.Context) (net.Conn, error)

// Credentials bind a client to one namespace in one instance of the rig.
type Credentials struct {
	// Instance is what Identify returned before the namespace was enrolled.
	Instance string
	// Namespace is a UID. That namespace has the hash of Token in an annotation.
	Namespace, Token string
}

// A Client controls the rig for one namespace. All requests and tunnels share one HTTP/2 connection, which is
// dialled again when it breaks. Once the rig has restarted, every method returns ErrRestarted.
type Client struct {
	transport   *http.Transport
	credentials Credentials
	open        context.Context
	close       context.CancelFunc
}

// ErrRestarted is a finding. Only a new instance gives it, and that has ended all the faults of the old one.
var ErrRestarted = verdict.Found(verdict.TargetChanged, "the rig restarted, and lost its counts and its faults")

// NewClient does no I/O.
func NewClient(dial DialFunc, credentials Credentials) *Client {
	c := &Client{credentials: credentials}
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
func Identify(ctx context.Context, dial DialFunc) (string, error) {
	c := NewClient(dial, Credentials{})
	defer c.Close()
	return call[string](ctx, c, PathIdentify, struct{}{})
}

// Close ends the connection, and every tunnel with it.
func (c *Client) Close() { c.close() }

// Instance is the rig that this client is bound to.
func (c *Client) Instance() string { return c.credentials.Instance }

// Ping makes one round trip on the connection that the client's tunnels share.
func (c *Client) Ping(ctx context.Context) error {
	instance, err := call[string](ctx, c, PathIdentify, struct{}{})
	if err == nil && instance != c.Instance() {
		return ErrRestarted
	}
	return err
}

// Enrol has the rig fence and watch the namespace's pods from their first packet. It is idempotent.
func (c *Client) Enrol(ctx context.Context, enrolment Enrolment) (Enrolled, error) {
	return call[Enrolled](ctx, c, PathEnrol, enrolment)
}

// Routes tries for a moment whether Services lead to their pods. The application sees nothing of it.
func (c *Client) Routes(ctx context.Context, all []Routing) (bool, error) {
	return call[bool](ctx, c, PathRouting, all)
}

// Activity has an entry for each pod that the rig is watching, by its UID.
func (c *Client) Activity(ctx context.Context, within time.Duration) (map[string]Activity, error) {
	return call[map[string]Activity](ctx, c, PathActivity, ActivityRequest{Within: within})
}

// Traffic returns the record of this pass.
func (c *Client) Traffic(ctx context.Context) (traffic.Record, error) {
	return call[traffic.Record](ctx, c, PathTraffic, struct{}{})
}

// Turnover counts, for each workload, the processes that were replaced inside a running container during this pass.
func (c *Client) Turnover(ctx context.Context) (map[string]int, error) {
	return call[map[string]int](ctx, c, PathTurnover, struct{}{})
}

// Status returns the counts of the witnesses and of the kernel.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, PathStatus, struct{}{})
}

// Recount resets the witnesses' counts and the traffic record. It is idempotent for each pass.
func (c *Client) Recount(ctx context.Context, pass string) error {
	_, err := call[struct{}](ctx, c, PathRecount, RecountRequest{Pass: pass})
	return err
}

// Arm sets a gate, which counts calls from now on. Arming the same ID again changes nothing.
func (c *Client) Arm(ctx context.Context, request GateRequest) error {
	request.Verb = Arm
	_, err := call[Gate](ctx, c, PathGate, request)
	return err
}

// Await returns once the gate has been reached or released.
func (c *Client) Await(ctx context.Context, id string) (Gate, error) {
	return call[Gate](ctx, c, PathGate, GateRequest{Verb: Await, ID: id})
}

// Release lets the held exchange go on. The gate never holds a call again, even if it is armed later.
func (c *Client) Release(ctx context.Context, id string) (Gate, error) {
	return call[Gate](ctx, c, PathGate, GateRequest{Verb: Release, ID: id})
}

// Link injects, reads, renews or restores a fault on a link. A refusal comes back as a *Problem.
func (c *Client) Link(ctx context.Context, request LinkRequest) (LinkFault, error) {
	return call[LinkFault](ctx, c, PathLink, request)
}

// Container is like Link, for a fault in a container.
func (c *Client) Container(ctx context.Context, order Order) (ContainerFault, error) {
	return call[ContainerFault](ctx, c, PathContainer, order)
}

// Partition is like Link, for a partition.
func (c *Client) Partition(ctx context.Context, request PartitionRequest) (Partition, error) {
	return call[Partition](ctx, c, PathPartition, request)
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
	header.Set(InstanceHeader, c.credentials.Instance)
	header.Set(NamespaceHeader, c.credentials.Namespace)
	header.Set(TokenHeader, c.credentials.Token)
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
		return nil, ErrRestarted
	case http.StatusUnauthorized:
		return nil, verdict.Found(verdict.TargetChanged, "the rig does not act on this namespace for this token")
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // the status alone is enough to go on
	if response.StatusCode == http.StatusBadGateway {
		return nil, fmt.Errorf("%w: %s", ErrUnreachable, bytes.TrimSpace(reason))
	}
	return nil, fmt.Errorf("the rig answered %d: %s", response.StatusCode, bytes.TrimSpace(reason))
}
