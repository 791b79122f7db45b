package scaffold

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/manifest"
)

var frontName = regexp.MustCompile(`api|web|front|gateway|server`)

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
			}
		}
	}
	if strings.HasPrefix(port.Name, "http") || slices.Contains([]int32{80, 3000, 5000, 8000, 8080}, port.Port) {
		return "/"
	}
	return ""
}
