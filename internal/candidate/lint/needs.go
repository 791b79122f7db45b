package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A Need is an object, or one key of it, without which a pod cannot start.
type Need struct{ Field, Kind, Name, Key string }

func (n Need) object() string { return strings.ToLower(n.Kind) + "/" + n.Name }

type needs []Need

func (all *needs) add(field, kind, name string, optional *bool, keys ...string) {
	if len(keys) == 0 {
		keys = []string{""}
	}
	for _, key := range keys {
		if name != "" && (optional == nil || !*optional) {
			*all = append(*all, Need{field, kind, name, key})
		}
	}
}

func keysOf(items []corev1.KeyToPath) (keys []string) {
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	return keys
}

func needsOf(pod corev1.PodSpec) (all needs) {
	all.add("serviceAccountName", "ServiceAccount", cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount), nil)
	for i, v := range pod.Volumes {
		field := fmt.Sprintf("volumes[%d]", i)
		switch {
		case v.Secret != nil:
			all.add(field, "Secret", v.Secret.SecretName, v.Secret.Optional, keysOf(v.Secret.Items)...)
		case v.ConfigMap != nil:
			all.add(field, "ConfigMap", v.ConfigMap.Name, v.ConfigMap.Optional, keysOf(v.ConfigMap.Items)...)
		case v.PersistentVolumeClaim != nil:
			all.add(field, "PersistentVolumeClaim", v.PersistentVolumeClaim.ClaimName, nil)
		}
		for _, part := range cmp.Or(v.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if s := part.Secret; s != nil {
				all.add(field, "Secret", s.Name, s.Optional, keysOf(s.Items)...)
			} else if c := part.ConfigMap; c != nil {
				all.add(field, "ConfigMap", c.Name, c.Optional, keysOf(c.Items)...)
			}
		}
	}
	for i, c := range pod.InitContainers {
		all.addVariables(fmt.Sprintf("initContainers[%d]", i), c)
	}
	for i, c := range pod.Containers {
		all.addVariables(fmt.Sprintf("containers[%d]", i), c)
	}
	return all
}

func (all *needs) addVariables(at string, c corev1.Container) {
	for i, variable := range c.Env {
		field, from := fmt.Sprintf("%s.env[%d]", at, i), cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{})
		if s := from.SecretKeyRef; s != nil {
			all.add(field, "Secret", s.Name, s.Optional, s.Key)
		} else if c := from.ConfigMapKeyRef; c != nil {
			all.add(field, "ConfigMap", c.Name, c.Optional, c.Key)
		}
	}
	for i, from := range c.EnvFrom {
		field := fmt.Sprintf("%s.envFrom[%d]", at, i)
		if s := from.SecretRef; s != nil {
			all.add(field, "Secret", s.Name, s.Optional)
		} else if c := from.ConfigMapRef; c != nil {
			all.add(field, "ConfigMap", c.Name, c.Optional)
		}
	}
}

// Unmet lists what an object's pods need and nothing makes.
func (a Application) Unmet(o manifest.Object) []Need {
	template, _ := o.Template() // other objects need nothing
	return slices.DeleteFunc(needsOf(template.Spec), func(n Need) bool {
		keys, made := a.made(n)
		return made && (n.Key == "" || slices.Contains(keys, n.Key)) || a.mayCreate(n.Kind) ||
			n.object() == "serviceaccount/default" || n.object() == "configmap/kube-root-ca.crt"
	})
}

// made returns the keys of the object that is needed, if there is one.
func (a Application) made(n Need) (keys []string, found bool) {
	if generated, found := a.Project.Secrets[n.Name]; found && n.Kind == "Secret" {
		return slices.Collect(maps.Keys(generated)), true
	}
	for _, o := range a.Objects {
		if o.String() == n.object() {
			if found = true; o.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
				keys = append(keys, corev1.ServiceAccountTokenKey, corev1.ServiceAccountRootCAKey, corev1.ServiceAccountNamespaceKey)
			}
			for _, section := range []string{"data", "stringData", "binaryData"} {
				values, _ := o.Object[section].(map[string]any)
				keys = slices.AppendSeq(keys, maps.Keys(values))
			}
		}
		// A StatefulSet makes a claim for each of its pods, which others may name.
		_, makesClaims, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "volumeClaimTemplates")
		found = found || makesClaims && n.Kind == "PersistentVolumeClaim" && strings.Contains(n.Name, "-"+o.GetName()+"-")
	}
	return keys, found
}

// mayCreate reports whether the application has the right to make objects of a kind as it starts.
func (a Application) mayCreate(kind string) bool {
	return slices.ContainsFunc(manifest.DecodeAll[rbacv1.Role](a.Objects, "Role"), func(role rbacv1.Role) bool {
		return slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, strings.ToLower(kind)+"s") && slices.Contains(rule.Verbs, "create")
		})
	})
}

func (a Application) missing(o manifest.Object) (flaws []manifest.Flaw) {
	for _, n := range a.Unmet(o) {
		field := o.TemplateField("spec." + n.Field)
		switch keys, made := a.made(n); {
		case made:
			flaws = append(flaws, flaw(field, "the %s %s has no key %q; %s", n.Kind, n.Name, n.Key, strictyaml.Suggest(n.Key, keys)))
		case n.Kind == "Secret":
			flaws = append(flaws, flaw(field, "nothing makes the Secret %s; add its manifest, or list it under secrets in the project file", n.Name))
		default:
			flaws = append(flaws, flaw(field, "nothing makes the %s %s; add its manifest to the sources", n.Kind, n.Name))
		}
	}
	return flaws
}
