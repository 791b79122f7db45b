package node

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/shakedown/shakedown/internal/host/disk"
)

// connect sets up the node's network. Every pod has a link of its own to the node, which routes between
// them, so every packet passes the firewall. There is no route out.
func (*node) connect(ctx context.Context) error {
	for name, value := range map[string]string{
		"ipv4/ip_forward": "1",
		// A pod cannot send from another namespace's address.
		"ipv4/conf/all/rp_filter":     "1",
		"ipv4/conf/default/rp_filter": "1",
		// Without a rate limit, every unroutable connection fails at once.
		"ipv4/icmp_ratelimit": "0",
		// The firewall is for IPv4, so the node must not answer on link-local IPv6.
		"ipv6/conf/default/disable_ipv6": "1",
	} {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o644); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	links := exec.CommandContext(ctx, "ip", "-batch", "-")
	links.Stdin = strings.NewReader(fmt.Sprintf(`link set lo up
link add node0 type bridge
address add %s/32 dev node0
link set node0 up
route add %s dev node0
`, address, services))
	if err := run(links); err != nil {
		return err
	}
	rules := exec.CommandContext(ctx, "iptables-restore")
	rules.Stdin = strings.NewReader(firewall())
	return run(rules)
}

// firewall returns rules that are installed before the first pod starts, so no pod ever runs unconfined. The
// isolation rules are in the mangle table, where kube-proxy's rules cannot accept a packet first.
func firewall() string {
	var rules strings.Builder
	fmt.Fprintf(&rules, `*filter
-A FORWARD -d %[1]s -p tcp -j REJECT --reject-with tcp-reset
COMMIT
*mangle
-A INPUT -i veth+ -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
-A INPUT -i veth+ -p udp --dport 53 -j ACCEPT
-A INPUT -i veth+ -p tcp --dport 53 -j ACCEPT
-A INPUT -i veth+ -p tcp --dport 6443 -j ACCEPT
-A INPUT -i veth+ -j DROP
-A FORWARD -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
-A FORWARD -d %[1]s -j ACCEPT
-A FORWARD ! -s %[2]s -j DROP
-A FORWARD ! -d %[2]s -j DROP
`, services, pods)
	// No rule can compare two addresses, but they are in the same /24 unless one of these bits differs.
	for bit := pods.Bits(); bit < 24; bit++ {
		var mask [4]byte
		mask[bit/8] = 0x80 >> (bit % 8)
		fmt.Fprintf(&rules, "-A FORWARD -s %[1]s/%[1]s ! -d %[1]s/%[1]s -j DROP\n-A FORWARD ! -s %[1]s/%[1]s -d %[1]s/%[1]s -j DROP\n",
			netip.AddrFrom4(mask))
	}
	return rules.String() + "COMMIT\n"
}

// provideSubnets gives each namespace a directory with its subnet, in which config/bin/namespace-ipam keeps the pods' addresses.
func (n *node) provideSubnets(ctx context.Context) {
	all := &subnets{number: map[string]int{}}
	dirOf := func(object any) string {
		name, _ := cache.DeletionHandlingObjectToName(object) // it is a namespace
		return filepath.Join(runDir, "subnets", name.Name)
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(n.client.CoreV1().RESTClient(), "namespaces", metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.Namespace{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) {
				if err := disk.Write(filepath.Join(dirOf(object), "subnet"), fmt.Appendln(nil, all.take(dirOf(object)))); err != nil {
					log.Printf("subnets: %v", err)
				}
			},
			DeleteFunc: func(object any) {
				if os.RemoveAll(dirOf(object)) == nil {
					all.free(dirOf(object))
				}
			},
		},
	})
	informer.RunWithContext(ctx)
}
