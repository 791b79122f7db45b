package live

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/shakedown/shakedown/internal/model/manifest"
)

// Access is what an e2e command needs to reach a namespace.
type Access struct {
	Env        []string
	Kubeconfig []byte
	// Ports are the loopback ports that Env and Kubeconfig point to.
	Ports []int
}

// Expose opens every Service on a loopback port, until the context ends.
func (n *Namespace) Expose(ctx context.Context, lasts time.Duration) (Access, error) {
	access := Access{Env: []string{"SHAKEDOWN_NAMESPACE=" + n.config.Namespace}}
	if err := n.connect(ctx); err != nil {
		return access, err
	}
	var err error
	if n.tunnel, err = openTunnel(ctx, n.lifetime, n.dialRig, n.store.read().Token, n.store.read().Instance); err != nil {
		return access, err
	}
	for _, service := range manifest.Objects(n.config.Deployment.Objects).Services() {
		variable := "SHAKEDOWN_URL_" + strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_"))
		for i, port := range service.Ports {
			local, err := n.tunnel.forward(ctx, net.JoinHostPort(service.Name, strconv.Itoa(int(port.Port))))
			if err != nil {
				return access, err
			}
			access.Ports = append(access.Ports, local)
			access.Env = append(access.Env, fmt.Sprintf("%s_%d=http://127.0.0.1:%d", variable, port.Port, local))
			if i == 0 {
				access.Env = append(access.Env, fmt.Sprintf("%s=http://127.0.0.1:%d", variable, local))
			}
		}
	}
	if access.Kubeconfig, err = n.kube.Kubeconfig(ctx, n.deployment(), lasts); err != nil {
		return access, err
	}
	api, err := apiPort(access.Kubeconfig)
	access.Ports = append(access.Ports, api)
	return access, err
}

func apiPort(kubeconfig []byte) (int, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return 0, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(server.Port())
}
