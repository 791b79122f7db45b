package live

import (
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/label"
)

var testRef = kube.Ref{ClusterUID: "cluster", Name: "shop", UID: "namespace", Owner: kube.Owner{Installation: "test", Run: "run"}}

// An apiServer is as much of Kubernetes as package kube needs to open one namespace: its identity, a watch
// on its pods, one Secret, ConfigMaps, and port-forwards to the rig.
type apiServer struct {
	*httptest.Server
	rigAddress func() string

	mu sync.Mutex
	// events holds every version of every pod. An index plus two is a resource version.
	events     []corev1.Pod
	changed    chan struct{}
	configMaps map[string]*corev1.ConfigMap
}

func newAPIServer(t *testing.T, rigAddress func() string) *apiServer {
	a := &apiServer{rigAddress: rigAddress, changed: make(chan struct{}), configMaps: map[string]*corev1.ConfigMap{}}
	mux := http.NewServeMux()
	for path, object := range map[string]any{
		"namespaces/kube-system": corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "cluster"}},
		"namespaces/shop": corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: "shop", UID: "namespace", Annotations: map[string]string{label.Stamp: "namespace"},
			Labels: map[string]string{label.Installation: "test", label.Run: "run"},
		}},
		"namespaces/shop/secrets": corev1.SecretList{Items: []corev1.Secret{
			{ObjectMeta: metav1.ObjectMeta{Name: "admin"}, Data: map[string][]byte{"key": []byte("generated-value")}},
		}},
		"namespaces/kube-system/pods": corev1.PodList{Items: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "rig"}}}},
		"nodes":                       corev1.NodeList{Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "node"}}}},
		"nodes/node/proxy/":           corev1.PodList{},
	} {
		mux.HandleFunc("GET /api/v1/"+path, func(w http.ResponseWriter, _ *http.Request) { reply(w, object) })
	}
	mux.HandleFunc("GET /api/v1/namespaces/shop/pods", a.servePods)
	mux.HandleFunc("POST /api/v1/namespaces/kube-system/pods/rig/portforward", a.forward)
	mux.HandleFunc("POST /api/v1/namespaces/shop/configmaps", a.createConfigMap)
	mux.HandleFunc("/api/v1/namespaces/shop/configmaps/{name}", a.getOrPatchConfigMap)
	a.Server = httptest.NewServer(mux)
	t.Cleanup(a.Close)
	return a
}

func reply(w http.ResponseWriter, object any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object)
}

// put adds a pod, or a new version of one.
func (a *apiServer) put(pod corev1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	pod.TypeMeta, pod.ResourceVersion = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, strconv.Itoa(len(a.events)+2)
	a.events = append(a.events, pod)
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *apiServer) podEvents() ([]corev1.Pod, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.events, a.changed
}

func (a *apiServer) servePods(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("watch") == "" {
		events, _ := a.podEvents()
		latest := map[string]corev1.Pod{}
		for _, pod := range events {
			latest[pod.Name] = pod
		}
		reply(w, corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(events) + 1)}, Items: slices.Collect(maps.Values(latest))})
		return
	}
	version, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	w.Header().Set("Content-Type", "application/json")
	for {
		events, changed := a.podEvents()
		for ; version <= len(events); version++ {
			reply(w, map[string]any{"type": "MODIFIED", "object": events[version-1]})
		}
		if http.NewResponseController(w).Flush() != nil || r.FormValue("timeoutSeconds") != "" {
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func (a *apiServer) createConfigMap(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	object := new(corev1.ConfigMap)
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, object); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.configMaps[object.Name] = object
	reply(w, object)
}

func (a *apiServer) getOrPatchConfigMap(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	object := a.configMaps[r.PathValue("name")]
	if object == nil {
		http.NotFound(w, r)
		return
	}
	if r.Method == http.MethodPatch {
		_ = json.NewDecoder(r.Body).Decode(object) // decoding into the object merges, as the patch would
	}
	reply(w, object)
}

func (a *apiServer) forward(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	rig, err := net.Dial("tcp", a.rigAddress())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = rig.Close() }()
	data := make(chan httpstream.Stream, 1)
	tunnel := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
			go func() { <-replied; data <- stream }()
		}
		return nil
	})
	if tunnel == nil {
		return
	}
	defer func() { _ = tunnel.Close() }()
	select {
	case stream := <-data:
		go func() { _, _ = io.Copy(rig, stream); _ = rig.Close() }()
		_, _ = io.Copy(stream, rig)
	case <-tunnel.CloseChan():
	}
}
