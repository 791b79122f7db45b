package render

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shakedown/shakedown/internal/host/programs"
)

var stable = regexp.MustCompile(`^v\d+$`)

// switchedOff are the groups that the native cluster saves itself, since an application may deploy nothing of theirs.
var switchedOff = []string{"certificates.k8s.io", "flowcontrol.apiserver.k8s.io", "resource.k8s.io"}

// capabilities are fixed, so that a chart renders the same on every machine and before there is a cluster.
func capabilities() *common.Capabilities {
	cluster := common.DefaultCapabilities.Copy()
	version, _ := common.ParseKubeVersion(programs.KubernetesVersion)
	cluster.KubeVersion, cluster.APIVersions = *version, APIVersions()
	return cluster
}

// APIVersions lists what both providers' clusters serve, as GROUP/VERSION and as GROUP/VERSION/KIND.
func APIVersions() []string {
	// These two groups have servers of their own, which the client's scheme leaves out.
	served := []string{"apiextensions.k8s.io/v1/CustomResourceDefinition", "apiregistration.k8s.io/v1/APIService"}
	for kind := range scheme.Scheme.AllKnownTypes() {
		object, _ := scheme.Scheme.New(kind)
		if _, err := meta.Accessor(object); err == nil && stable.MatchString(kind.Version) && !slices.Contains(switchedOff, kind.Group) && isServed(object) {
			served = append(served, kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	for _, kind := range slices.Clone(served) {
		served = append(served, kind[:strings.LastIndex(kind, "/")])
	}
	return slices.Compact(slices.Sorted(slices.Values(served)))
}

// isServed leaves out the kinds that are newer than the cluster.
func isServed(object runtime.Object) bool {
	dated, isDated := object.(interface{ APILifecycleIntroduced() (major, minor int) })
	if !isDated {
		return true
	}
	version, _ := common.ParseKubeVersion(programs.KubernetesVersion)
	served, _ := strconv.Atoi(version.Minor)
	_, introduced := dated.APILifecycleIntroduced()
	return introduced <= served
}
