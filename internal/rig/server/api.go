//go:build linux

package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// An API reads namespaces and pods, which is all that the rig may do in the cluster. For two requests, client-go
// would double the program's size and memory.
type API struct {
	URL    string
	Client *http.Client
	// TokenFile is read for each request, since the kubelet replaces it.
	TokenFile string
}

// An Object has the parts of a namespace or a pod that the rig uses. It is zero for one that does not exist.
type Object struct {
	Metadata struct {
		UID                 string
		Labels, Annotations map[string]string
	}
	Spec struct{ InitContainers, Containers []podContainer }
}

type podContainer struct {
	Ports []struct {
		Name          string
		ContainerPort int
	}
}

// InCluster uses the pod's ServiceAccount.
func InCluster() (API, error) {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	authority, err := os.ReadFile(account + "ca.crt")
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(authority) {
		return API{}, errors.Join(errors.New("read the cluster's certificate authority"), err)
	}
	return API{
		URL:       "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		Client:    &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}},
		TokenFile: account + "token",
	}, nil
}

// Namespace reads a namespace.
func (a API) Namespace(ctx context.Context, name string) (Object, error) {
	return a.get(ctx, "namespaces/"+url.PathEscape(name))
}

// Pod reads a pod.
func (a API) Pod(ctx context.Context, namespace, name string) (Object, error) {
	return a.get(ctx, "namespaces/"+url.PathEscape(namespace)+"/pods/"+url.PathEscape(name))
}

func (a API) get(ctx context.Context, path string) (object Object, err error) {
	token, err := os.ReadFile(a.TokenFile)
	if err != nil {
		return object, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL+"/api/v1/"+path, nil)
	if err != nil {
		return object, err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	response, err := a.Client.Do(request)
	if err != nil {
		return object, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&object)
	case http.StatusNotFound:
	default:
		err = fmt.Errorf("read %s: the API server answered %s", path, response.Status)
	}
	return object, err
}
