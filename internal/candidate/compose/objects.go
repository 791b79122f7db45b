package compose

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// Objects translates a Compose project. What it cannot carry over becomes a flaw of that service's workload.
func Objects(ctx context.Context, files *worktree.Tree, source scenarios.Compose) ([]manifest.Object, error) {
	project, err := load(ctx, files, source)
	if err != nil {
		return nil, err
	}
	t := &translation{Project: project, files: files, file: source.Files[0]}
	for _, name := range project.ServiceNames() {
		s := &service{ServiceConfig: project.Services[name], in: t, name: objectName(name)}
		s.translate()
	}
	return t.objects, t.err
}

// A translation collects a project's objects, and its first error.
type translation struct {
	*types.Project
	files   *worktree.Tree
	file    string
	objects []manifest.Object
	err     error
}

// add takes an object once, however many services share it.
func (t *translation) add(typed runtime.Object, traits manifest.Traits) {
	kinds, _, kindErr := scheme.Scheme.ObjectKinds(typed)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if t.err = cmp.Or(t.err, kindErr, err); t.err != nil {
		return
	}
	o := manifest.Object{Unstructured: &unstructured.Unstructured{Object: content}, File: t.file, Traits: traits}
	o.SetGroupVersionKind(kinds[0])
	if !slices.ContainsFunc(t.objects, func(other manifest.Object) bool { return reflect.DeepEqual(other.Object, o.Object) }) {
		t.objects = append(t.objects, o)
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// objectName makes a name that every kind of object may have.
func objectName(parts ...string) string {
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(strings.Join(parts, "-")), "-"), "-")
	if name == "" || name[0] <= '9' {
		name = "app-" + name
	}
	return strings.TrimRight(name[:min(len(name), 63)], "-")
}

// A service is one of the project's, on its way to a workload and a Service.
type service struct {
	types.ServiceConfig
	in     *translation
	name   string
	pod    corev1.PodSpec
	main   corev1.Container
	traits manifest.Traits
}

func (s *service) refuse(key, format string, args ...any) {
	s.traits.Flaws = append(s.traits.Flaws, manifest.Flaw{Field: "services." + s.Name + "." + key, Reason: fmt.Sprintf(format, args...)})
}

func (s *service) translate() {
	s.checkKeys()
	s.build()
	s.container()
	s.mounts()
	s.traits.Wave, s.traits.Awaited = s.in.depth(s.Name), s.isAwaited()
	meta := metav1.ObjectMeta{Name: s.name, Labels: map[string]string{"app.kubernetes.io/name": s.name}}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: s.pod}
	if s.runsOnce() {
		job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: template}}
		if !strings.HasPrefix(s.Restart, types.RestartPolicyOnFailure) {
			job.Spec.BackoffLimit = new(int32)
		}
		job.Spec.Template.Spec.RestartPolicy, job.Spec.Template.Spec.Containers = corev1.RestartPolicyNever, []corev1.Container{s.main}
		s.in.add(job, s.traits)
		return
	}
	ports := s.ports()
	s.probes(ports)
	template.Spec.Containers = []corev1.Container{s.main}
	s.in.add(&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(s.GetScale())), Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}, Template: template,
		// Compose stops a container before it starts the next, so two never share a volume.
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
	}}, s.traits)
	// As under Docker, a name leads to the containers themselves, on every port and whatever their health.
	s.in.add(&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true, Selector: meta.Labels, Ports: ports,
	}}, manifest.Traits{Aliases: s.aliases()})
}

// isAwaited leaves out a service whose health nobody asks for, since its check may lead to those that depend on it.
func (s *service) isAwaited() bool {
	return slices.ContainsFunc(s.in.conditionsOn(s.Name), func(condition string) bool {
		return condition != types.ServiceConditionStarted || s.HealthCheck == nil
	})
}

// runsOnce also takes a service that serves nothing and spells out that it is not restarted, as a migration does.
func (s *service) runsOnce() bool {
	return slices.Contains(s.in.conditionsOn(s.Name), types.ServiceConditionCompletedSuccessfully) ||
		s.Restart == types.RestartPolicyNo && len(s.Ports)+len(s.Expose) == 0 && s.HealthCheck == nil
}

// depth is the length of the longest chain of dependencies. The library has refused any cycle.
func (t *translation) depth(name string) (depth int) {
	for dependency := range t.Services[name].DependsOn {
		if _, enabled := t.Services[dependency]; enabled {
			depth = max(depth, t.depth(dependency)+1)
		}
	}
	return depth
}

// conditionsOn lists what other services wait for in this one.
func (t *translation) conditionsOn(name string) (conditions []string) {
	for _, other := range t.Services {
		if dependency, found := other.DependsOn[name]; found {
			conditions = append(conditions, dependency.Condition)
		}
	}
	return conditions
}

func (s *service) aliases() []string {
	names := []string{s.Name, s.ContainerName, s.Hostname}
	for _, network := range s.Networks {
		if network != nil {
			names = append(names, network.Aliases...)
		}
	}
	for _, other := range s.in.Services {
		for _, link := range other.Links {
			if alias, found := strings.CutPrefix(link, s.Name+":"); found {
				names = append(names, alias)
			}
		}
	}
	for i := range names {
		names[i] = strings.ToLower(names[i])
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" || name == s.name })
}

var (
	carried = strings.Fields(`build cap_add cap_drop command configs container_name cpus depends_on deploy entrypoint env_file environment
		expose extra_hosts healthcheck hostname image init links mem_limit mem_reservation networks ports privileged profiles read_only
		scale secrets security_opt shm_size stdin_open stop_grace_period stop_signal sysctls tmpfs tty user volumes working_dir`)
	// These concern only Docker itself or the developer's tools, or are generous by default on a cluster.
	dropped = strings.Fields(`annotations attach cpu_shares develop extends label_file labels logging mem_swappiness memswap_limit
		pids_limit platform pull_policy pull_refresh_after restart ulimits`)
)

// checkKeys refuses every key that is not known to be harmless, so one that Compose gains later is refused too.
func (s *service) checkKeys() {
	var keys map[string]json.RawMessage
	text, err := json.Marshal(s.ServiceConfig)
	s.in.err = cmp.Or(s.in.err, err, json.Unmarshal(text, &keys))
	if s.NetworkMode == "bridge" || s.NetworkMode == "default" {
		delete(keys, "network_mode")
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Contains(carried, key) && !slices.Contains(dropped, key) {
			s.refuse(key, "it cannot be carried over to a cluster; remove it in a further Compose file, or list the workload under deploy.exclude")
		}
	}
}
