package image

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/x509"
	"debug/elf"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// The tags real and k3d change these.
var (
	isolation  = sandbox.None
	runTests   = (*testing.M).Run
	withEngine = func(run func() int) int { return run() }
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(withEngine(func() int { return runTests(m) }))
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// request gives an empty image cache to a test. The sandbox keeps the machine's, where Go's own is warm.
func request(t *testing.T, image scenarios.Image, files map[string]string) Request {
	t.Helper()
	s, err := testSandbox()
	must(t, err)
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	return Request{Repository: "example.test/team/app", Image: image, Checkout: checkout(t, files), Sandbox: s, Arch: "amd64"}
}

var testSandbox = sync.OnceValues(func() (*sandbox.Sandbox, error) {
	return sandbox.New(context.Background(), sandbox.Config{Project: "image-test", Isolation: isolation})
})

func checkout(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func build(t *testing.T, r Request) (Built, string) {
	t.Helper()
	var log bytes.Buffer
	r.Log = &log
	built, err := Build(t.Context(), r)
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	return built, log.String()
}

// fails expects a build_failed finding, and a reason in the finding or the log. It returns the finding.
func fails(t *testing.T, r Request, reason string) string {
	t.Helper()
	var log bytes.Buffer
	r.Log = &log
	_, err := Build(t.Context(), r)
	finding, _ := verdict.AsFinding(err)
	if finding.Code != verdict.BuildFailed || finding.Check != r.Repository || !strings.Contains(finding.Detail+log.String(), reason) {
		t.Errorf("want build_failed with %q, got %v\n%s", reason, err, &log)
	}
	return finding.Error()
}

type loadedFile struct {
	mode    int64
	content []byte
}

// load reads a tarball with another implementation, and checks it against what Build said.
func load(t *testing.T, built Built) (*v1.ConfigFile, map[string]loadedFile) {
	t.Helper()
	tag, err := name.NewTag(built.Reference)
	must(t, err)
	img, err := tarball.ImageFromPath(built.Tarball, &tag)
	must(t, err)
	if id, err := img.ConfigName(); err != nil || id.String() != built.ID {
		t.Fatalf("the tarball's ID is %s, not %s: %v", id, built.ID, err)
	}
	config, err := img.ConfigFile()
	must(t, err)
	files := map[string]loadedFile{}
	for reader := tar.NewReader(mutate.Extract(img)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return config, files
		}
		must(t, err)
		content, err := io.ReadAll(reader)
		must(t, err)
		files[header.Name] = loadedFile{mode: header.Mode, content: content}
	}
}

func randomImage(t *testing.T, arch string) (img v1.Image, id string) {
	t.Helper()
	img, err := random.Image(700, 2)
	must(t, err)
	config, err := img.ConfigFile()
	must(t, err)
	config.OS, config.Architecture = "linux", arch
	img, err = mutate.ConfigFile(img, config)
	must(t, err)
	digest, err := img.ConfigName()
	must(t, err)
	return img, digest.String()
}

func TestALargeProgramIsNotHeldInMemory(t *testing.T) {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	program := make([]byte, 64<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := FromBinary("app", "/app", program, "amd64")
	must(t, err)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > uint64(len(program)/4) {
		t.Errorf("packing %d bytes allocated %d", len(program), after.TotalAlloc-before.TotalAlloc)
	}
}

func TestFromBinary(t *testing.T) {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	results := make([]Built, 4)
	errs := make([]error, len(results))
	var builders sync.WaitGroup
	for i := range results {
		builders.Go(func() { results[i], errs[i] = FromBinary("rig", "/opt/bin/rig", []byte("binary"), "arm64") })
	}
	builders.Wait()
	must(t, errs...)
	for _, built := range results {
		if built != results[0] {
			t.Errorf("%+v differs from %+v", built, results[0])
		}
	}
	config, files := load(t, results[0])
	if config.Architecture != "arm64" || config.Config.User != "65532:65532" || strings.Join(config.Config.Entrypoint, " ") != "/opt/bin/rig" {
		t.Errorf("got %+v", config)
	}
	if rig := files["opt/bin/rig"]; string(rig.content) != "binary" || rig.mode != 0o755 || files["tmp"].mode != 0o1777 {
		t.Errorf("got the binary %+v and /tmp %+v", rig, files["tmp"])
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"].content) {
		t.Error("there are no certificates")
	}
	if _, err := FromBinary("rig", "rig", nil, "arm64"); err == nil {
		t.Error("a relative path was accepted")
	}
}

func TestCachePrunesWhatIsUnused(t *testing.T) {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	from := func(binary string) Built {
		built, err := FromBinary("rig", "/rig", []byte(binary), "amd64")
		must(t, err)
		return built
	}
	unused, used := from("unused"), from("used")
	for _, built := range []Built{unused, used} {
		must(t, os.Chtimes(built.Tarball, time.Time{}, time.Now().Add(-keepFor-time.Hour)))
	}
	from("used")
	_, err := Prune(1<<30, time.Now())
	must(t, err)
	if _, err := os.Stat(unused.Tarball); err == nil {
		t.Error("the unused image is still there")
	}
	load(t, used)
	load(t, from("unused"))
}

func TestCacheKeepsFewVersionsAndAllThatAreHeld(t *testing.T) {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	run, began := filepath.Join(t.TempDir(), "run"), time.Now().Add(-time.Hour)
	must(t, os.WriteFile(run, nil, 0o600))
	var tarballs []string
	for n := range keepVersions + 3 {
		// The oldest is another repository's only image.
		built, err := FromBinary([]string{"database", "shop"}[min(n, 1)], "/app", []byte{byte(n)}, "amd64")
		must(t, err, os.Chtimes(built.Tarball, time.Time{}, began.Add(time.Duration(n)*time.Second)))
		tarballs = append(tarballs, built.Tarball)
	}
	must(t, hold(tarballs[1], run), hold(tarballs[1], run))
	wantAfterPruning := func(size int64, want ...string) {
		t.Helper()
		_, err := Prune(size, time.Now())
		must(t, err)
		got, _ := filepath.Glob(filepath.Join(filepath.Dir(tarballs[0]), "*.tar"))
		records, _ := filepath.Glob(filepath.Join(filepath.Dir(tarballs[0]), "*.json"))
		if slices.Sort(want); !slices.Equal(got, want) || len(records) != len(want) {
			t.Errorf("within %d bytes: want %v, got %v with %d records", size, want, got, len(records))
		}
	}
	wantAfterPruning(1<<30, slices.Concat(tarballs[:2], tarballs[3:])...)
	newest := tarballs[len(tarballs)-1]
	wantAfterPruning(disk.Size(newest), tarballs[1], newest)
	must(t, os.Remove(run))
	wantAfterPruning(0)
}

func TestExactlyOneWay(t *testing.T) {
	fails(t, request(t, scenarios.Image{}, nil), "exactly one")
	fails(t, request(t, scenarios.Image{Go: ".", Command: "true"}, nil), "exactly one")
}

func program(says string) map[string]string {
	return map[string]string{
		"services/api/go.mod":          "module example.test/api\n\ngo 1.24\n",
		"services/api/cmd/api/main.go": "package main\n\nfunc main() { println(" + says + ") }\n",
		"services/api/lib/lib.go":      "package lib\n",
	}
}

func TestGoIsReproducible(t *testing.T) {
	spec := scenarios.Image{Go: "./services/api/cmd/api"}
	first, _ := build(t, request(t, spec, program(`"one"`)))
	// Another checkout, with other times, and an empty image cache, so that the linker runs again.
	r := request(t, spec, program(`"one"`))
	second, _ := build(t, r)
	if first.Tarball == second.Tarball || first.Digest != second.Digest || first.Reference != second.Reference {
		t.Errorf("the same source gave %+v and %+v", first, second)
	}
	config, files := load(t, second)
	binary, err := elf.NewFile(bytes.NewReader(files["app/api"].content))
	must(t, err)
	if config.Config.Entrypoint[0] != "/app/api" || binary.Section(".interp") != nil || binary.Machine != elf.EM_X86_64 {
		t.Errorf("%v is not a static entrypoint for amd64", config.Config.Entrypoint)
	}

	r.Checkout = checkout(t, program(`"two"`))
	if changed, _ := build(t, r); changed.Digest == first.Digest || changed.Reference == first.Reference {
		t.Error("changed source gave the same image")
	}
	// The binary of the last build is still in the cache, and must not be taken for this one's.
	r.Checkout = checkout(t, program("undefinedName"))
	if finding := fails(t, r, "undefinedName"); strings.Contains(finding, "undefinedName") {
		t.Errorf("the finding holds output: %v", finding)
	}
}

func TestGoNeedsOneMainPackage(t *testing.T) {
	for pkg, reason := range map[string]string{
		"./services/api/lib": "not main", "./...": "one main package", "-toolexec=x": "one main package", "./missing": "exited with 1",
	} {
		fails(t, request(t, scenarios.Image{Go: pkg}, program(`"one"`)), reason)
	}
}
