package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// healthPort is on the node's address, which the API server's proxy reaches and the firewall keeps from pods.
const healthPort = "10260"

// serveHealth reports the health of the daemons that cannot be reached from outside the node.
func (n *node) serveHealth(ctx context.Context) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, healthPort))
	if err != nil {
		return fmt.Errorf("serve the node's health: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := n.daemonsAnswer(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})}
	n.group.Go(func() error { return server.Serve(listener) })
	return nil
}

func (n *node) daemonsAnswer(ctx context.Context) error {
	return errors.Join(
		n.answers(ctx, "https://127.0.0.1:10257/healthz"), // the controller manager
		n.answers(ctx, "https://127.0.0.1:10259/healthz"), // the scheduler
		n.answers(ctx, "http://127.0.0.1:10256/livez"),    // kube-proxy
		dnsReady(ctx),
	)
}

func (n *node) answers(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := n.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	// Reading to the end lets the next check reuse the connection.
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s answered %s", url, response.Status)
}

func (n *node) apiReady(ctx context.Context) error {
	return n.client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

func (n *node) registered(ctx context.Context) error {
	_, err := n.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	return err
}

func (n *node) nodeReady(ctx context.Context) error {
	self, err := n.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(self.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return errors.New("the node has no Ready condition")
	} else if ready := self.Status.Conditions[i]; ready.Status != corev1.ConditionTrue {
		return errors.New(ready.Message)
	}
	return nil
}

// accountReady checks for the two objects without which no pod starts.
func (n *node) accountReady(ctx context.Context) error {
	core := n.client.CoreV1()
	if _, err := core.ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return err
	}
	_, err := core.ConfigMaps(metav1.NamespaceDefault).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
	return err
}

func dnsReady(ctx context.Context) error {
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address+":53")
	}}
	_, err := resolver.LookupIP(ctx, "ip4", "kubernetes.default.svc.cluster.local.")
	return err
}
