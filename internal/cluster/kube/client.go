// Package kube deploys an application into a namespace of its own, watches it, and removes it. It acts
// only on a cluster whose kubeconfig it was given, and only on namespaces that it can prove are ours.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/shakedown/shakedown/internal/cluster/health"
)

// A Client talks to one cluster over one connection. It is safe for concurrent use.
type Client struct {
	config    *rest.Config
	core      coreclient.CoreV1Interface
	apps      appsclient.AppsV1Interface
	discovery discoveryclient.DiscoveryV1Interface
	dynamic   dynamic.Interface
	monitor   *health.Monitor
}

// client-go logs to stderr by itself, in the middle of the progress display.
var silenceKlog = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Connect reads a kubeconfig file. Neither $KUBECONFIG, ~/.kube nor a pod's own credentials play any part.
func Connect(kubeconfig string) (*Client, error) {
	silenceKlog()
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig %q: %w", kubeconfig, err)
	}
	client, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig %q: %w", kubeconfig, err)
	}
	return client, nil
}

func loadConfig(path string) (*rest.Config, error) {
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.UserAgent = "shakedown"
	config.DisableCompression = true
	config.WarningHandlerWithContext = securityWarnings{}
	// Our clusters are on this machine, so a proxy from the environment could only lead elsewhere.
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	return config, rest.LoadTLSFiles(config)
}

func newClient(config *rest.Config) (*Client, error) {
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	typed := rest.CopyConfig(config)
	typed.ContentType = runtime.ContentTypeProtobuf
	typed.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	clients, err := kubernetes.NewForConfigAndClient(typed, shared)
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, core: clients.CoreV1(), apps: clients.AppsV1(), discovery: clients.DiscoveryV1()}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	c.monitor = c.newMonitor()
	return c, nil
}

// A Cluster is a cluster's identity.
type Cluster struct {
	// UID is that of kube-system, which cannot be deleted.
	UID     string
	Version string
}

// Identify reads the cluster's UID and version.
func (c *Client) Identify(ctx context.Context) (Cluster, error) {
	uid, err := c.clusterUID(ctx)
	if err != nil {
		return Cluster{}, err
	}
	var info version.Info
	text, err := c.core.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(text, &info)
	}
	if err != nil {
		return Cluster{}, fmt.Errorf("read the cluster's version: %w", err)
	}
	return Cluster{UID: uid, Version: info.GitVersion}, nil
}

// clusterUID is never cached: another cluster may come to listen at the same address.
func (c *Client) clusterUID(ctx context.Context) (string, error) {
	system, err := c.core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("identify the cluster: %w", err)
	}
	return string(system.UID), nil
}
