package compose

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/shakedown/shakedown/internal/model/dockerfile"
)

// literal keeps Kubernetes from expanding $(NAME), which Compose has had its own chance at.
func literal(words ...string) (escaped []string) {
	for _, word := range words {
		escaped = append(escaped, strings.ReplaceAll(word, "$", "$$"))
	}
	return escaped
}

func seconds(d *types.Duration, usual time.Duration) int32 {
	return int32(max(1, math.Ceil(time.Duration(*cmp.Or(d, new(types.Duration(usual)))).Seconds())))
}

func (s *service) container() {
	s.main.Name, s.main.WorkingDir, s.main.TTY, s.main.Stdin = s.name, s.WorkingDir, s.Tty, s.StdinOpen
	s.main.Command, s.main.Args = literal(s.Entrypoint...), literal(s.Command...)
	if s.Entrypoint != nil && len(s.Entrypoint) == 0 { // it clears the image's
		s.main.Command, s.main.Args = s.main.Args, nil
	}
	variables := s.Environment.ToMapping()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		s.main.Env = append(s.main.Env, corev1.EnvVar{Name: name, Value: literal(variables[name])[0]})
	}
	s.pod = corev1.PodSpec{
		EnableServiceLinks: new(false), AutomountServiceAccountToken: new(false), ShareProcessNamespace: s.Init,
		TerminationGracePeriodSeconds: new(int64(seconds(s.StopGracePeriod, 10*time.Second))),
	}
	if s.Hostname != "" {
		s.pod.Hostname = objectName(s.Hostname)
	}
	for _, host := range slices.Sorted(maps.Keys(s.ExtraHosts)) {
		for _, address := range s.ExtraHosts[host] {
			// There is no way to the host, so its name stays unknown, as every outside name does.
			if address != "host-gateway" {
				s.pod.HostAliases = append(s.pod.HostAliases, corev1.HostAlias{IP: address, Hostnames: []string{host}})
			}
		}
	}
	if !slices.Contains([]string{"", "SIGTERM", "TERM", "15"}, s.StopSignal) {
		s.refuse("stop_signal", "a cluster sends the image's own; put STOPSIGNAL in the Dockerfile instead")
	}
	s.security()
	s.resources()
}

func (s *service) security() {
	rights := &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: capabilities(s.CapAdd), Drop: capabilities(s.CapDrop)}}
	s.main.SecurityContext, s.pod.SecurityContext = rights, &corev1.PodSecurityContext{}
	rights.Privileged, rights.ReadOnlyRootFilesystem = &s.Privileged, &s.ReadOnly
	user, group, _ := strings.Cut(strings.ReplaceAll(s.User, "root", "0"), ":")
	rights.RunAsUser, rights.RunAsGroup = s.id(user), s.id(group)
	for _, option := range s.SecurityOpt {
		if rights.AllowPrivilegeEscalation = new(false); !strings.HasPrefix(option, "no-new-privileges") || strings.HasSuffix(option, "false") {
			s.refuse("security_opt", "only no-new-privileges can be carried over; remove %s", option)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sysctls)) {
		s.pod.SecurityContext.Sysctls = append(s.pod.SecurityContext.Sysctls, corev1.Sysctl{Name: name, Value: s.Sysctls[name]})
	}
}

func (s *service) id(written string) *int64 {
	number, err := strconv.ParseInt(written, 10, 64)
	if err == nil {
		return &number
	} else if written != "" {
		s.refuse("user", "a cluster cannot look %q up; write its number, or put USER in the Dockerfile", written)
	}
	return nil
}

func capabilities(names []string) (all []corev1.Capability) {
	for _, name := range names {
		all = append(all, corev1.Capability(strings.TrimPrefix(strings.ToUpper(name), "CAP_")))
	}
	return all
}

func (s *service) resources() {
	deploy := cmp.Or(s.Deploy, &types.DeployConfig{})
	limits, reserved := cmp.Or(deploy.Resources.Limits, &types.Resource{}), cmp.Or(deploy.Resources.Reservations, &types.Resource{})
	if len(reserved.Devices)+len(reserved.GenericResources) > 0 {
		s.refuse("deploy.resources.reservations", "the cluster has no devices; list the workload under deploy.exclude")
	}
	s.main.Resources = corev1.ResourceRequirements{Limits: corev1.ResourceList{}, Requests: corev1.ResourceList{}}
	// A request would otherwise default to the limit, and Docker reserves nothing for that.
	limit := func(name corev1.ResourceName, most, least *resource.Quantity) {
		if !most.IsZero() {
			s.main.Resources.Limits[name], s.main.Resources.Requests[name] = *most, *least
		}
	}
	bytes := func(n types.UnitBytes) *resource.Quantity { return resource.NewQuantity(int64(n), resource.BinarySI) }
	cores := func(n float32) *resource.Quantity {
		return resource.NewMilliQuantity(int64(math.Round(float64(n)*1000)), resource.DecimalSI)
	}
	limit(corev1.ResourceMemory, bytes(cmp.Or(limits.MemoryBytes, s.MemLimit)), bytes(cmp.Or(reserved.MemoryBytes, s.MemReservation)))
	limit(corev1.ResourceCPU, cores(cmp.Or(float32(limits.NanoCPUs), s.CPUS)), cores(float32(reserved.NanoCPUs)))
}

var ownPort = regexp.MustCompile(`(?:localhost|127\.0\.0\.1):(\d+)`)

// ports lists those that the service publishes, checks or exposes, or else those that its Dockerfile does.
func (s *service) ports() (ports []corev1.ServicePort) {
	var written []string
	for _, port := range s.Ports {
		written = append(written, fmt.Sprintf("%d/%s", port.Target, port.Protocol))
	}
	if s.HealthCheck != nil {
		for _, match := range ownPort.FindAllStringSubmatch(strings.Join(s.HealthCheck.Test, " "), -1) {
			written = append(written, match[1])
		}
	}
	if written = append(written, s.Expose...); len(written) == 0 && s.traits.Recipe != nil {
		text, _ := s.in.files.Read(s.traits.Recipe.Dockerfile, maxFile) // a missing one is reported with the images
		written = dockerfile.Parse(text).Exposed(s.traits.Recipe.Target)
	}
	for _, word := range written {
		number, protocol, _ := strings.Cut(word, "/")
		n, err := strconv.ParseUint(number, 10, 16)
		protocol = cmp.Or(protocol, "tcp")
		port := corev1.ServicePort{Name: protocol + "-" + number, Port: int32(n), Protocol: corev1.Protocol(strings.ToUpper(protocol))}
		if err == nil && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// probes never restart a container, since Docker does not. One with no health check is ready once its first port is open.
func (s *service) probes(ports []corev1.ServicePort) {
	check := cmp.Or(s.HealthCheck, &types.HealthCheckConfig{})
	probe := corev1.Probe{
		PeriodSeconds: seconds(check.Interval, 30*time.Second), TimeoutSeconds: seconds(check.Timeout, 30*time.Second),
		FailureThreshold: int32(max(1, *cmp.Or(check.Retries, new(uint64(3))))),
	}
	switch {
	case check.Disable || len(check.Test) == 1:
		return
	case len(check.Test) > 1 && check.Test[0] == "CMD-SHELL":
		probe.Exec = &corev1.ExecAction{Command: literal("/bin/sh", "-c", strings.Join(check.Test[1:], " "))}
	case len(check.Test) > 1:
		probe.Exec = &corev1.ExecAction{Command: literal(check.Test[1:]...)}
	// With a command of its own, a service may not open the port that its Dockerfile exposes.
	case len(s.Ports)+len(s.Expose) == 0 && len(s.Command)+len(s.Entrypoint) > 0:
		return
	case len(ports) > 0 && ports[0].Protocol == corev1.ProtocolTCP:
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt32(ports[0].Port)}
	default:
		return
	}
	// Until the first success it is asked every second, so that a long interval does not hold the deployment up.
	starting := probe
	starting.PeriodSeconds, starting.FailureThreshold = 1, math.MaxInt32
	s.main.StartupProbe, s.main.ReadinessProbe = &starting, &probe
}
