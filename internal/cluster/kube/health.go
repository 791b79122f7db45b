package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/health"
	"github.com/shakedown/shakedown/internal/model/evidence"
)

// newMonitor uses only reads, so it changes nothing even if the kubeconfig leads to another cluster.
func (c *Client) newMonitor() *health.Monitor {
	node := &nodeHealth{client: c}
	return health.NewMonitor(
		health.Part{Name: "the API server", Check: c.checkAPIServer, Interval: 500 * time.Millisecond, Threshold: 2 * time.Second},
		health.Part{Name: "the kubelet or its container runtime", Check: node.checkKubelet, Interval: time.Second, Threshold: 4 * time.Second},
		health.Part{Name: "the scheduler, the controllers, kube-proxy or DNS", Check: node.checkDaemons, Interval: time.Second, Threshold: 4 * time.Second},
	)
}

// Outages lists the times since origin in which a part of the cluster did not answer, up to the present.
// The cluster is watched for as long as any of this client's namespaces is open.
func (c *Client) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	return c.monitor.Outages(ctx, origin)
}

// Outages lists the outages of the namespace's cluster, and its failures to start the namespace's pods and containers.
func (n *Namespace) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	return slices.Concat(n.client.Outages(ctx, origin), n.sandboxOutages(ctx, origin), n.History().startOutages(origin))
}

// checkAPIServer covers etcd too, since a read that names no resource version is not served from a cache.
func (c *Client) checkAPIServer(ctx context.Context) error {
	_, err := c.clusterUID(ctx)
	return err
}

// nodeHealth checks the cluster's one node, through the API server's proxy.
type nodeHealth struct {
	client *Client
	known  atomic.Pointer[corev1.Node]
}

func (h *nodeHealth) node(ctx context.Context) (*corev1.Node, error) {
	if node := h.known.Load(); node != nil {
		return node, nil
	}
	nodes, err := h.client.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	} else if len(nodes.Items) == 0 {
		return nil, errors.New("the cluster has no node")
	}
	h.known.Store(&nodes.Items[0])
	return &nodes.Items[0], nil
}

// checkKubelet requests the running pods, which the kubelet must get from the runtime every few seconds. Its
// /healthz would keep answering while the runtime hangs.
func (h *nodeHealth) checkKubelet(ctx context.Context) error {
	node, err := h.node(ctx)
	if err != nil {
		return err
	}
	return h.get(ctx, node.Name, "runningpods/")
}

// checkDaemons checks nothing on k3s, whose scheduler, controllers and proxy share the API server's process.
func (h *nodeHealth) checkDaemons(ctx context.Context) error {
	node, err := h.node(ctx)
	if err != nil || node.Labels[cluster.HealthPortLabel] == "" {
		return err
	}
	return h.get(ctx, node.Name+":"+node.Labels[cluster.HealthPortLabel], "healthz")
}

func (h *nodeHealth) get(ctx context.Context, address, path string) error {
	_, err := h.client.core.RESTClient().Get().AbsPath("/api/v1/nodes/" + address + "/proxy/" + path).MaxRetries(0).DoRaw(ctx)
	return err
}
