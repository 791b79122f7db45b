package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

type link struct {
	Name string
	scenarios.Link
}

func serves(service manifest.Service, w manifest.Workload) bool {
	return len(service.Selector) > 0 && labels.SelectorFromSet(service.Selector).Matches(labels.Set(w.Template.Labels))
}

// findLinks assumes that a workload calls each Service that its configuration mentions as a host.
func (a *application) findLinks() {
	for _, service := range a.objects.Services() {
		name := regexp.QuoteMeta(service.Name)
		mention := regexp.MustCompile(`(?im)(?:(?://|@)` + name + `(?:\.[a-z0-9.-]+)?(?::(\d+)|[/"'\s]|$)` +
			`|(?:^|[\s=,"'])` + name + `(?:\.[a-z0-9.-]+)?:(\d+)` +
			`|(?:host|hostname|addr|address|server)["']?\s*[=: ]\s*["']?` + name + `(?:\.[a-z0-9.-]+)?(?:["'\s]|$))`)
		found := link{Name: label(service.Name, "")}
		for _, w := range a.objects.Workloads() {
			match := mention.FindStringSubmatch(a.settingsOf(w))
			if match == nil || serves(service, w) || len(service.Ports) == 0 {
				continue
			}
			port, err := strconv.Atoi(match[1] + match[2])
			if err != nil || !service.HasPort(port) {
				port = int(service.Ports[0].Port)
			}
			if len(found.From) == 0 || found.To.Port == port {
				found.From, found.To = append(found.From, w.Workload), scenarios.Address{Host: service.Name, Port: port}
			}
		}
		a.addLink(found)
	}
}

// addLink adds a link unless it leads nowhere.
func (a *application) addLink(l link) {
	plan := manifest.Instrumentation{Project: a.project()}
	if _, err := plan.Link(l.Link, a.objects); len(l.From) > 0 && err == nil {
		a.Links = append(a.Links, l)
	}
}

// isLinked also counts another Service of the same pods, such as a StatefulSet's headless one.
func (a *application) isLinked(service manifest.Service) bool {
	return slices.ContainsFunc(a.Links, func(l link) bool {
		linked, _ := a.objects.Service(l.To.Host)
		return maps.Equal(linked.Selector, service.Selector)
	})
}

// settingsOf returns a workload's arguments, variables and ConfigMap entries, one on each line.
func (a *application) settingsOf(w manifest.Workload) string {
	var lines []string
	add := func(configMap, only string) {
		for _, o := range a.objects {
			data, _, _ := unstructured.NestedStringMap(o.Object, "data")
			for _, key := range slices.Sorted(maps.Keys(data)) {
				if o.String() == "configmap/"+configMap && (only == "" || only == key) {
					lines = append(lines, key+"="+data[key])
				}
			}
		}
	}
	for _, container := range w.Template.Spec.Containers {
		lines = append(lines, strings.Join(slices.Concat(container.Command, container.Args), " "))
		for _, variable := range container.Env {
			lines = append(lines, variable.Name+"="+variable.Value)
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				add(from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
			}
		}
		for _, from := range container.EnvFrom {
			if from.ConfigMapRef != nil {
				add(from.ConfigMapRef.Name, "")
			}
		}
	}
	for _, volume := range w.Template.Spec.Volumes {
		if volume.ConfigMap != nil {
			add(volume.ConfigMap.Name, "")
		}
	}
	return strings.Join(lines, "\n")
}

var workerName = regexp.MustCompile(`worker|consumer|processor`)

// findWorkers uses the first of these heuristics that matches any workload.
func (a *application) findWorkers() {
	for _, fits := range []func(manifest.Workload) bool{
		func(w manifest.Workload) bool { return workerName.MatchString(w.Name) },
		func(w manifest.Workload) bool {
			return slices.ContainsFunc(a.Links, func(l link) bool { return slices.Contains(l.From, w.Workload) })
		},
		func(w manifest.Workload) bool { return w.Kind == "Deployment" },
		func(manifest.Workload) bool { return true },
	} {
		for _, w := range a.objects.Workloads() {
			if w.Replicas > 0 && fits(w) && !sideline.MatchString(w.Name) && !strings.HasPrefix(w.Name, "loadgen") {
				a.Workers = append(a.Workers, w.Workload)
			}
		}
		if len(a.Workers) > 0 {
			return
		}
	}
}

var frontName = regexp.MustCompile(`api|web|front|backend|gateway|server`)

// findURL picks the HTTP Service that is most likely the entry point: by its name, and then by having no callers.
func (a *application) findURL() {
	best := 0
	for _, service := range a.objects.Services() {
		score := 1
		if frontName.MatchString(service.Name) {
			score += 2
		}
		if !service.Headless && !a.isLinked(service) {
			score++
		}
		for _, port := range service.Ports {
			if path := a.httpPath(service, port); path != "" && score > best {
				best, a.URL = score, fmt.Sprintf("http://%s:%d%s", service.Name, port.Port, path)
			}
		}
	}
}

var checkedURL = regexp.MustCompile(`http://(?:localhost|127\.0\.0\.1)(?::(\d+))?(/[\w./-]*)?`)

// httpPath returns the readiness probe's path for a port, or else "/". It is empty if the port does not seem to speak HTTP.
func (a *application) httpPath(service manifest.Service, port corev1.ServicePort) string {
	target := port.TargetPort.String()
	if target == "0" {
		target = strconv.Itoa(int(port.Port))
	}
	for _, w := range a.objects.Workloads() {
		for _, container := range w.Template.Spec.Containers {
			if probe := container.ReadinessProbe; serves(service, w) && probe != nil && probe.HTTPGet != nil && probe.HTTPGet.Port.String() == target {
				return "/" + strings.TrimPrefix(probe.HTTPGet.Path, "/")
			} else if serves(service, w) && probe != nil && probe.Exec != nil {
				if asked := checkedURL.FindStringSubmatch(strings.Join(probe.Exec.Command, " ")); asked != nil && cmp.Or(asked[1], "80") == target {
					return cmp.Or(asked[2], "/")
				}
			}
		}
	}
	if strings.HasPrefix(port.Name, "http") || slices.Contains([]int32{80, 3000, 5000, 8000, 8080}, port.Port) {
		return "/"
	}
	return ""
}
