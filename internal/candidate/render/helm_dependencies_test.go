package render

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	oci "github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/shakedown/shakedown/scenarios"
)

const namesItself = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}-{{ .Chart.Version }}'}}"

func packed(t *testing.T, chart, version string) []byte {
	file, err := chartutil.Save(&helmchart.Chart{
		Metadata:  &helmchart.Metadata{APIVersion: "v2", Name: chart, Version: version},
		Templates: []*common.File{{Name: "templates/a.yaml", Data: []byte(namesItself)}},
	}, t.TempDir())
	require.NoError(t, err)
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return content
}

// publish serves the chart queue from an index, and the chart store from a registry.
func publish(t *testing.T) *httptest.Server {
	queue, mux := packed(t, "queue", "1.2.0"), http.NewServeMux()
	mux.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	mux.HandleFunc("/queue.tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(queue) })
	mux.HandleFunc("/index.yaml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "entries: {queue: [{version: 1.3.0, urls: [queue.tgz], digest: changed}, {version: 1.2.0, urls: [queue.tgz], digest: %x}]}", sha256.Sum256(queue))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	artifact, err := mutate.AppendLayers(empty.Image, static.NewLayer(packed(t, "store", "2.0.0"), "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
	require.NoError(t, err)
	tag, err := name.NewTag(server.Listener.Addr().String() + "/charts/store:2.0.0")
	require.NoError(t, err)
	require.NoError(t, oci.Write(tag, artifact))
	return server
}

func TestDependenciesFollowTheLockAndAreCached(t *testing.T) {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	server, source := publish(t), scenarios.Source{Helm: &scenarios.Helm{Chart: "chart", Release: "shop"}}
	project := files{
		"chart/Chart.yaml": fmt.Sprintf(`{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: web, version: 0.1.0, repository: "file://../web"},
			{name: queue, version: 1.x, repository: %q}, {name: store, version: 2.0.0, repository: "oci://%s/charts"}]}`, server.URL, server.Listener.Addr()),
		"web/Chart.yaml": "{apiVersion: v2, name: web, version: 0.1.0}", "web/templates/a.yaml": namesItself,
	}
	lock := func(version string) files {
		return files{"chart/Chart.lock": "dependencies: [{name: queue, version: " + version + "}]"}
	}
	for want, set := range map[string]files{
		"commit Chart.lock": nil, "has no version 1.9.0": lock("1.9.0"), "does not have the digest": lock("1.3.0"),
		"leaves the repository": {"chart/Chart.yaml": `{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: web, repository: "file://../.."}]}`},
	} {
		_, err := renderFrom(t, source, project, set)
		wantError(t, err, want)
	}
	for range 2 {
		objects, err := renderFrom(t, source, project, lock("1.2.0"))
		wantObjects(t, objects, err, "configmap/queue-1.2.0 chart/charts/queue/templates/a.yaml 0",
			"configmap/store-2.0.0 chart/charts/store/templates/a.yaml 0", "configmap/web-0.1.0 chart/charts/web/templates/a.yaml 0")
		server.Close()
	}
	_, err := renderFrom(t, source, project, lock("1.3.0"))
	require.ErrorIs(t, err, ErrUnavailable)
}
