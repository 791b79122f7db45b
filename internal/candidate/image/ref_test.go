package image

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func TestRef(t *testing.T) {
	var downloads atomic.Int32
	backend := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			downloads.Add(1)
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	tag, err := name.NewTag(host + "/team/app:stable")
	must(t, err)
	push := func() (digest, id string) {
		index, id := multiPlatform(t)
		hash, err := index.Digest()
		must(t, err, remote.WriteIndex(tag, index, remote.WithAuth(&authn.Basic{Username: "ada", Password: "secret"})))
		return hash.String(), id
	}
	login := func(password string) {
		auth := base64.StdEncoding.EncodeToString([]byte("ada:" + password))
		t.Setenv("DOCKER_CONFIG", checkout(t, map[string]string{"config.json": fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, auth)}))
	}
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	ask := func(ref string) Request {
		return Request{Repository: "app", Image: scenarios.Image{Ref: ref}, Arch: "amd64"}
	}
	digest, id := push()

	login("wrong")
	_, err = Build(t.Context(), ask(tag.String()))
	if _, decompressor := verdict.AsFinding(err); decompressor || err == nil || !strings.Contains(err.Error(), "docker login") {
		t.Errorf("a wrong password gave %v", err)
	}

	login("secret")
	first, _ := build(t, ask(tag.String()))
	if config, _ := load(t, first); first.Digest != digest || first.ID != id || config.Architecture != "amd64" || first.Origin != evidence.Pulled {
		t.Errorf("want %s and %s, got %+v", digest, id, first)
	}
	before := downloads.Load()
	if again, _ := build(t, ask(tag.String())); again != first || downloads.Load() != before {
		t.Errorf("an unchanged tag gave %+v, after %d downloads", again, downloads.Load()-before)
	}
	moved, _ := push()
	if built, _ := build(t, ask(tag.String())); built.Digest != moved || built.Reference == first.Reference {
		t.Errorf("a moved tag gave %+v", built)
	}

	if finding := fails(t, ask(host+"/team/app:missing"), "no such image"); strings.Contains(finding, host) {
		t.Errorf("the finding names the registry: %v", finding)
	}
	fails(t, ask(host+"/not a reference"), "not an image reference")
	foreign := ask(tag.String())
	foreign.Arch = "riscv64"
	fails(t, foreign, "no variant")

	server.Close()
	if pinned, _ := build(t, ask(tag.String()+"@"+digest)); pinned != first {
		t.Errorf("a cached digest gave %+v", pinned)
	}
}
