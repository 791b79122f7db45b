package image

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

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
	unavailable(t, ask(tag.String()), "docker login")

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

	viaMirror := ask("registry.invalid/app:stable")
	viaMirror.Sources.Mirrors = map[string]string{"registry.invalid": host + "/team"}
	if built, _ := build(t, viaMirror); built.Digest != moved {
		t.Errorf("a mirror gave %+v", built)
	}
	viaMirror.Image.Ref = "registry.invalid/app:missing"
	unavailable(t, viaMirror, "the operator's mirror has no such image")

	server.Close()
	unavailable(t, ask(tag.String()), "there is no connection to the registry")
	if pinned, _ := build(t, ask(tag.String()+"@"+digest)); pinned != first {
		t.Errorf("a cached digest gave %+v", pinned)
	}
}

func unavailable(t *testing.T, r Request, reason string) {
	t.Helper()
	_, err := Build(t.Context(), r)
	if finding, _ := verdict.AsFinding(err); finding.Code != verdict.ImageUnavailable || !strings.Contains(finding.Detail, reason) {
		t.Errorf("want image_unavailable with %q, got %v", reason, err)
	}
}

func TestASuppliedImageNeedsNoRegistry(t *testing.T) {
	r := request(t, scenarios.Image{Ref: "registry.invalid/store:7@sha256:" + strings.Repeat("0", 64)}, nil)
	r.Sources.Directory = t.TempDir()
	wanted, id := randomImage(t, "amd64")
	other, _ := randomImage(t, "amd64")
	must(t, tarball.MultiRefWriteToFile(filepath.Join(r.Sources.Directory, "all.tar"), map[name.Reference]v1.Image{
		name.MustParseReference("registry.invalid/store:6"): other, name.MustParseReference("registry.invalid/store:7"): wanted,
	}))
	if built, _ := build(t, r); built.ID != id || built.Origin != evidence.Supplied {
		t.Errorf("want %s as supplied, got %+v", id, built)
	}
	r.Arch = "arm64"
	unavailable(t, r, "not for linux/arm64")
}
