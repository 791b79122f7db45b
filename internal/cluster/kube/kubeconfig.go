package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shakedown/shakedown/internal/model/manifest"
)

const (
	e2eName = "shakedown-e2e"
	// The API server issues no shorter token.
	shortestToken = 10 * time.Minute
)

// Kubeconfig makes credentials for end-to-end tests, after Deploy. They can read the namespace and exec into the
// application's pods. They cannot change objects, and reach nothing outside the namespace, where the rig is.
func (n *Namespace) Kubeconfig(ctx context.Context, d Deployment, ttl time.Duration) ([]byte, error) {
	if err := n.Verify(ctx); err != nil {
		return nil, err
	}
	rbac, meta := rbacv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Name: e2eName}
	var objects []manifest.Object
	for _, typed := range []runtime.Object{
		&corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: meta},
		&rbacv1.Role{TypeMeta: metav1.TypeMeta{APIVersion: rbac, Kind: "Role"}, ObjectMeta: meta, Rules: e2eRules(d)},
		&rbacv1.RoleBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: rbac, Kind: "RoleBinding"}, ObjectMeta: meta,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: e2eName},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: e2eName, Namespace: n.Name()}},
		},
	} {
		o, err := manifest.Own(typed, manifest.Instrumentation{Namespace: n.Name(), Labels: n.ref.Owner.labels()})
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	if err := n.createOwn(ctx, objects); err != nil {
		return nil, err
	}
	token, err := n.client.core.ServiceAccounts(n.Name()).CreateToken(ctx, e2eName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(max(ttl, shortestToken).Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("issue a token for %s: %w", n.Name(), err)
	}
	admin := n.client.config
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{e2eName: {Server: admin.Host, CertificateAuthorityData: admin.CAData, TLSServerName: admin.ServerName}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{e2eName: {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{e2eName: {Cluster: e2eName, AuthInfo: e2eName, Namespace: n.Name()}},
		CurrentContext: e2eName,
	})
}

func e2eRules(d Deployment) []rbacv1.PolicyRule {
	read := []string{"get", "list", "watch"}
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Verbs: read, Resources: []string{"pods", "pods/log", "services", "endpoints", "configmaps", "persistentvolumeclaims", "events"}},
		{APIGroups: []string{"apps"}, Verbs: read, Resources: []string{"deployments", "statefulsets", "daemonsets", "replicasets"}},
		{APIGroups: []string{"batch"}, Verbs: read, Resources: []string{"jobs", "cronjobs"}},
		{APIGroups: []string{"discovery.k8s.io"}, Verbs: read, Resources: []string{"endpointslices"}},
		{APIGroups: []string{""}, Verbs: []string{"get", "create"}, Resources: []string{"pods/exec", "pods/portforward"}},
		{APIGroups: []string{""}, Verbs: []string{"get", "create", "update", "patch", "delete"}, Resources: []string{"services/proxy"}},
	}
	// A rule with no names would cover all Secrets.
	if names := slices.Sorted(maps.Keys(d.Plan.Project.Secrets)); len(names) > 0 {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{""}, Verbs: []string{"get"}, Resources: []string{"secrets"}, ResourceNames: names})
	}
	return rules
}
