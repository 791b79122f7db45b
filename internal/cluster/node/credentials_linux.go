package node

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// A credential is a key and its certificate.
type credential struct {
	key             *ecdsa.PrivateKey
	certificate     *x509.Certificate
	keyPEM, certPEM []byte
}

// issue signs the template with the authority's key, or with its own new key if there is no authority.
func issue(template x509.Certificate, authority *credential) (*credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(10, 0, 0)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	if authority == nil {
		authority = &credential{key: key, certificate: &template}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, &template, authority.certificate, key.Public(), authority.key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(certDER)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	return &credential{
		key: key, certificate: certificate,
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
	}, err
}

// writeCredentials makes a certificate authority, whose key is never stored, and every certificate that the
// cluster needs. Each component has its own user name, so that the audit log can leave it out.
func (n *node) writeCredentials(context.Context) error {
	ca, err := issue(x509.Certificate{
		Subject: pkix.Name{CommonName: "shakedown-ca"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	outside, err := url.Parse(n.Server)
	if err != nil {
		return err
	}
	server, err := issue(x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(address), net.ParseIP(apiService), net.ParseIP(outside.Hostname())},
		DNSNames:    []string{"localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"},
	}, ca)
	if err != nil {
		return err
	}
	accounts, err := issue(x509.Certificate{}, nil)
	if err != nil {
		return err
	}
	files := map[string][]byte{"ca.pem": ca.certPEM, "server.pem": slices.Concat(server.certPEM, server.keyPEM), "accounts.pem": accounts.keyPEM}
	for _, user := range []string{"admin", "supervisor", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "coredns"} {
		client, err := issue(x509.Certificate{
			Subject:     pkix.Name{CommonName: user, Organization: []string{"system:masters"}},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}, ca)
		if err != nil {
			return err
		}
		switch user {
		case "kube-apiserver":
			files[user+".pem"] = slices.Concat(client.certPEM, client.keyPEM)
		case "admin":
			err = clientcmd.WriteToFile(kubeconfig(n.Server, ca, client), n.Kubeconfig)
		default:
			files[user+".kubeconfig"], err = clientcmd.Write(kubeconfig("https://"+APIAddress, ca, client))
		}
		if err != nil {
			return err
		}
	}
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(runDir, name), content, 0o600))
	}
	if err != nil {
		return err
	}
	supervisor, err := clientcmd.RESTConfigFromKubeConfig(files["supervisor.kubeconfig"])
	if err != nil {
		return err
	}
	supervisor.QPS = -1
	if n.http, err = rest.HTTPClientFor(supervisor); err != nil {
		return err
	}
	n.client, err = kubernetes.NewForConfigAndClient(supervisor, n.http)
	return err
}

func kubeconfig(server string, ca, client *credential) api.Config {
	const entry = "default"
	return api.Config{
		Clusters:       map[string]*api.Cluster{entry: {Server: server, CertificateAuthorityData: ca.certPEM}},
		AuthInfos:      map[string]*api.AuthInfo{entry: {ClientCertificateData: client.certPEM, ClientKeyData: client.keyPEM}},
		Contexts:       map[string]*api.Context{entry: {Cluster: entry, AuthInfo: entry}},
		CurrentContext: entry,
	}
}
