package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	security "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/manifest"
)

// offendingFields says where each of Pod Security's checks looks, by a word of its reason.
var offendingFields = [][2]string{
	{"non-default capabilities", "containers.securityContext.capabilities.add"}, {"privileged", "containers.securityContext.privileged"},
	{"hostPort", "containers.ports.hostPort"}, {"hostPath", "volumes.hostPath"}, {"volume", "volumes"}, {"sysctls", "securityContext.sysctls"},
	{"host namespaces", "hostPID"}, {"", "containers.securityContext"},
}

// Insecure makes the API server's own checks.
func (a Application) Insecure(o manifest.Object) (flaws []manifest.Flaw) {
	pod, _ := o.Template() // other objects break no rule
	level := security.Level(cmp.Or(a.PodSecurity, "baseline"))
	version, _ := security.ParseVersion("v" + programs.KubernetesVersion[:strings.LastIndex(programs.KubernetesVersion, ".")])
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // the library's own checks are valid
	for _, result := range evaluator.EvaluatePod(security.LevelVersion{Level: level, Version: version}, &pod.ObjectMeta, &pod.Spec) {
		if !result.Allowed {
			field := offendingFields[slices.IndexFunc(offendingFields, func(f [2]string) bool { return strings.Contains(result.ForbiddenReason, f[0]) })][1]
			named := func(c corev1.Container) bool { return strings.Contains(result.ForbiddenDetail, strconv.Quote(c.Name)) }
			if i := slices.IndexFunc(pod.Spec.InitContainers, named); i >= 0 {
				field = strings.Replace(field, "containers.", fmt.Sprintf("initContainers[%d].", i), 1)
			} else if i := slices.IndexFunc(pod.Spec.Containers, named); i >= 0 {
				field = strings.Replace(field, "containers.", fmt.Sprintf("containers[%d].", i), 1)
			}
			flaws = append(flaws, flaw(o.TemplateField("spec."+field), "Pod Security level %s forbids %s: %s; remove that with a patch, or ask the operator to change pod_security",
				level, result.ForbiddenReason, result.ForbiddenDetail))
		}
	}
	return flaws
}

// Unplaceable finds the fields of a pod that ask for what only another cluster has. Removing each field mends it.
func Unplaceable(o manifest.Object) (flaws []manifest.Flaw) {
	template, _ := o.Template() // other objects ask for nothing
	pod, affinity := template.Spec, cmp.Or(template.Spec.Affinity, &corev1.Affinity{})
	refuse := func(wrong bool, field, what string) {
		if wrong {
			flaws = append(flaws, flaw(o.TemplateField("spec."+field), "the cluster has no %s; remove this field with a patch", what))
		}
	}
	everywhere := func(label string) bool {
		return strings.HasSuffix(label, "kubernetes.io/os") || strings.HasSuffix(label, "kubernetes.io/arch")
	}
	refuse(pod.PriorityClassName != "" && !strings.HasPrefix(pod.PriorityClassName, "system-"), "priorityClassName", "PriorityClass "+pod.PriorityClassName)
	refuse(pod.RuntimeClassName != nil && *pod.RuntimeClassName != "", "runtimeClassName", "such RuntimeClass")
	refuse(pod.SchedulerName != "" && pod.SchedulerName != corev1.DefaultSchedulerName, "schedulerName", "scheduler "+pod.SchedulerName)
	refuse(pod.NodeName != "", "nodeName", "node "+pod.NodeName)
	refuse(len(slices.DeleteFunc(slices.Collect(maps.Keys(pod.NodeSelector)), everywhere)) > 0, "nodeSelector", "node with these labels")
	if nodes := affinity.NodeAffinity; nodes != nil && nodes.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		refuse(!slices.ContainsFunc(nodes.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
			return !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
				return !everywhere(r.Key) && r.Key != corev1.LabelHostname && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists)
			})
		}), "affinity.nodeAffinity", "node with these labels")
	}
	replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	if apart := affinity.PodAntiAffinity; apart != nil && replicas > 1 {
		refuse(slices.ContainsFunc(apart.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
			selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			return err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(template.Labels))
		}), "affinity.podAntiAffinity", "second node to keep the replicas apart")
	}
	return flaws
}

// selectsOthers finds a workload whose selector misses its own pods.
func selectsOthers(o manifest.Object, pod corev1.PodTemplateSpec) []manifest.Flaw {
	wanted, _, _ := unstructured.NestedStringMap(o.Object, "spec", "selector", "matchLabels")
	_, given, _ := unstructured.NestedMap(o.Object, "spec", "selector")
	switch {
	case o.GroupVersionKind().Group == "apps" && !given:
		return []manifest.Flaw{flaw("spec", "it has no selector; add one, with the labels of its template")}
	case !labels.SelectorFromSet(wanted).Matches(labels.Set(pod.Labels)):
		return []manifest.Flaw{flaw("spec.selector", "%s does not match its own pods, which have %s; make them agree", labels.FormatLabels(wanted), labels.FormatLabels(pod.Labels))}
	}
	return nil
}

// selectsNothing finds a Service that leads nowhere.
func (a Application) selectsNothing(o manifest.Object) []manifest.Flaw {
	wanted, _, _ := unstructured.NestedStringMap(o.Object, "spec", "selector")
	// Controllers add these as they make a pod.
	maps.DeleteFunc(wanted, func(key, _ string) bool {
		return strings.HasPrefix(key, "statefulset.") || strings.HasPrefix(key, "apps.") || strings.HasSuffix(key, "job-name")
	})
	if o.GetKind() != "Service" || len(wanted) == 0 || slices.ContainsFunc(slices.Concat(a.Objects, a.Excluded), func(other manifest.Object) bool {
		pod, _ := other.Template()
		return labels.SelectorFromSet(wanted).Matches(labels.Set(pod.Labels))
	}) {
		return nil
	}
	return []manifest.Flaw{flaw("spec.selector", "no pod has the labels %s; mend the selector, or list the Service under deploy.exclude", labels.FormatLabels(wanted))}
}
