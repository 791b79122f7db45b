package programs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

var placeholder = "/built/" + strings.Repeat("placehold_", 24)

func compressed(data []byte) []byte {
	encoder, _ := zstd.NewWriter(nil)
	return encoder.EncodeAll(data, nil)
}

// condaPackage holds a program that prints where its package lies, and any further files.
func condaPackage(t *testing.T, more ...string) []byte {
	t.Helper()
	const program = "temporal"
	var tarball, archive bytes.Buffer
	files := tar.NewWriter(&tarball)
	contents := append([]string{
		"bin/" + program, "#!/bin/sh\necho " + placeholder + "/share",
		"lib/data", "A" + placeholder + "/a:" + placeholder + "/b\x00Z",
		"info/paths.json", fmt.Sprintf(`{"paths": [{"_path": "bin/%s", "file_mode": "text", "prefix_placeholder": %q},
			{"_path": "lib/data", "file_mode": "binary", "prefix_placeholder": %[2]q}]}`, program, placeholder),
	}, more...)
	for ; len(contents) > 0; contents = contents[2:] {
		require.NoError(t, files.WriteHeader(&tar.Header{Name: contents[0], Mode: 0o755, Size: int64(len(contents[1]))}))
		_, _ = files.Write([]byte(contents[1]))
	}
	require.NoError(t, files.Close())
	parts := zip.NewWriter(&archive)
	part, _ := parts.Create("pkg-x.tar.zst")
	_, _ = part.Write(compressed(tarball.Bytes()))
	require.NoError(t, parts.Close())
	return archive.Bytes()
}

// A mirror is a channel on loopback, for a machine with an empty cache and nothing on its PATH.
type mirror struct {
	bin string
	// served is what every package's address gives.
	served      atomic.Pointer[[]byte]
	indexesRead atomic.Int32
}

func newMirror(t *testing.T, listed []byte) *mirror {
	t.Helper()
	m := &mirror{bin: t.TempDir()}
	m.served.Store(&listed)
	entry := func(name, version string, number int) string {
		return fmt.Sprintf(`"%s-%s-h_%d.conda": {"name": %[1]q, "version": %[2]q, "build": "h_%[3]d", "build_number": %[3]d, "sha256": "%[4]x"}`,
			name, version, number, sha256.Sum256(listed))
	}
	index := `{"info": {}, "packages": {}, "removed": [], "packages.conda": {` + strings.Join([]string{
		entry("temporalio-cli", "1.7.0", 2), entry("temporalio-cli", "1.7.0", 1), entry("temporalio-cli", "1.8.0", 3), entry("cosign", "3.0.4", 0),
	}, ",") + "}}"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/"+platform+"/") {
		case "repodata.json.zst":
			m.indexesRead.Add(1)
			_, _ = w.Write(compressed([]byte(index)))
		case "temporalio-cli-1.7.0-h_2.conda", "cosign-3.0.4-h_0.conda":
			_, _ = w.Write(*m.served.Load())
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv(ChannelVariable, server.URL+"/")
	t.Setenv("PATH", m.bin)
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	return m
}

func TestManyCallersFetchOnceAndTheProgramKnowsItsPlace(t *testing.T) {
	newMirror(t, condaPackage(t))
	progress, paths := make([]bytes.Buffer, 8), make([]string, 8)
	var callers sync.WaitGroup
	for i := range progress {
		callers.Go(func() { paths[i], _ = Path(t.Context(), "temporal", &progress[i]) })
	}
	callers.Wait()
	var said string
	for i := range progress {
		said += progress[i].String()
		require.FileExists(t, paths[i])
	}
	require.Equal(t, 1, strings.Count(said, "fetching temporalio-cli 1.7.0 from conda-forge"), said)
	dir := filepath.Dir(filepath.Dir(paths[0]))
	printed, err := exec.Command(paths[0]).Output()
	require.NoError(t, err)
	require.Equal(t, dir+"/share\n", string(printed))
	data, _ := os.ReadFile(filepath.Join(dir, "lib", "data"))
	require.Equal(t, "A"+dir+"/a:"+dir+"/b"+strings.Repeat("\x00", 2*(len(placeholder)-len(dir))+1)+"Z", string(data))
}

func TestAChangedPackageIsRefusedAndFetchedAgain(t *testing.T) {
	sound, changed := condaPackage(t), condaPackage(t, "bin/extra", "x")
	m := newMirror(t, sound)
	m.served.Store(&changed)
	_, err := Path(t.Context(), "temporal", nil)
	require.ErrorContains(t, err, "and the index says")
	status, _ := Look("temporal")
	require.Empty(t, status.Path)
	m.served.Store(&sound)
	_, err = Path(t.Context(), "temporal", nil)
	require.NoError(t, err)
	_, err = Path(t.Context(), "cosign", nil)
	require.ErrorContains(t, err, "holds no cosign")
	require.EqualValues(t, 1, m.indexesRead.Load())
	_, err = Path(t.Context(), "runc", nil)
	require.ErrorContains(t, err, "the channel has no runc-1.4.1 for "+platform)
}

func TestAPackageStaysInItsDirectory(t *testing.T) {
	newMirror(t, condaPackage(t, "../escaped", "x"))
	_, err := Path(t.Context(), "temporal", nil)
	require.ErrorContains(t, err, "escapes")
}

func TestWhatCannotBeFetchedComesFromPathOrHasARemedy(t *testing.T) {
	m := newMirror(t, nil)
	require.NoError(t, os.WriteFile(filepath.Join(m.bin, "cosign"), nil, 0o755))
	missing, err := Missing("cosign", "etcd")
	require.NoError(t, err)
	require.True(t, missing[0].Fetchable && !missing[1].Fetchable, "%+v", missing)
	written, _ := os.ReadDir(os.Getenv("SHAKEDOWN_CACHE"))
	require.Empty(t, written)

	t.Setenv(ChannelVariable, "off")
	path, err := Path(t.Context(), "cosign", nil)
	require.NoError(t, err)
	require.Equal(t, filepath.Join(m.bin, "cosign"), path)
	for name, want := range map[string]string{"temporal": "brew install temporal", "etcd": "etcd-server", "temproal": "unknown program"} {
		_, err := Path(t.Context(), name, nil)
		require.ErrorContains(t, err, want)
	}
}
