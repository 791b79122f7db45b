package node

import (
	"context"
	"errors"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
