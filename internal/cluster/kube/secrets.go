package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// secretObjects generates new values at every call. A retry keeps the first attempt's values, because an
// existing Secret is left alone.
func secretObjects(plan manifest.Instrumentation, operator map[string]string) ([]manifest.Object, error) {
	var objects []manifest.Object
	for _, name := range slices.Sorted(maps.Keys(plan.Project.Secrets)) {
		secret := &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{manifest.SecretLabel: "true"}},
			// The kubelet also keeps no watch on an immutable Secret.
			Immutable: new(true),
			Data:      map[string][]byte{},
		}
		for key, source := range plan.Project.Secrets[name] {
			value, found := rand.Text(), true
			if source.Operator != "" {
				value, found = operator[source.Operator]
			}
			if !found {
				return nil, verdict.Finding{Code: verdict.SecretMissing, Check: "secret/" + name, Detail: "the operator's settings have no secret " + source.Operator}
			}
			secret.Data[key] = []byte(value)
		}
		o, err := manifest.Own(secret, plan)
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// Secrets reads back the project's Secrets, by name and key.
func (n *Namespace) Secrets(ctx context.Context) (map[string]map[string]string, error) {
	list, err := n.client.core.Secrets(n.Name()).List(ctx, metav1.ListOptions{LabelSelector: manifest.SecretLabel})
	if err != nil {
		return nil, fmt.Errorf("read the secrets of %s: %w", n.Name(), err)
	}
	secrets := map[string]map[string]string{}
	for _, secret := range list.Items {
		secrets[secret.Name] = map[string]string{}
		for key, value := range secret.Data {
			secrets[secret.Name][key] = string(value)
		}
	}
	return secrets, nil
}
