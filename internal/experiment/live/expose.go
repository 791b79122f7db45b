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

// Access is what e2e commands are given of a namespace.
type Access struct {
	Env        []string
	Kubeconfig []byte
	// Ports are the loopback ports that the two lead to.
	Ports []int
}

// Expose opens every Service on a loopback port, until the context ends.
func (l *Namespace) Expose(ctx context.Context, lasts time.Duration) (Access, error) {
	access := Access{Env: []string{"SHAKEDOWN_NAMESPACE=" + l.config.Namespace}}
	if err := l.connect(ctx); err != nil {
		return access, err
	}
	var err error
	if l.tunnel, err = openTunnel(ctx, l.life, l.dialRig, l.read().Token, l.read().Instance); err != nil {
		return access, err
	}
	for _, service := range manifest.Objects(l.config.Deployment.Objects).Services() {
		variable := "SHAKEDOWN_URL_" + strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_"))
		for i, port := range service.Ports {
			local, err := l.tunnel.forward(ctx, net.JoinHostPort(service.Name, strconv.Itoa(int(port.Port))))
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
	if access.Kubeconfig, err = l.namespace.Kubeconfig(ctx, l.deployment(), lasts); err != nil {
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
