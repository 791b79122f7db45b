package clustertest

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// Busybox returns a small image that the shared cluster has. Its programs are in /bin, and by default it
// sleeps. Being static, they resolve no host names, except nslookup.
func Busybox(t testing.TB) cluster.Image {
	t.Helper()
	image := BusyboxTarball(t, "shakedown.local/busybox:test")
	Import(t, image)
	return image
}

// BusyboxTarball builds that image under any name, and imports it nowhere. Each name has an ID of its own.
func BusyboxTarball(t testing.TB, reference string) cluster.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Cmd:    []string{"sh", "-c", "trap exit TERM; sleep 86400 & wait"},
			Env:    []string{"PATH=/bin"},
			Labels: map[string]string{"name": reference},
		},
	})
	check(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(busyboxLayer(t), types.DockerUncompressedLayer))
	check(t, err)
	id, err := image.ConfigName()
	check(t, err)
	tag, err := name.NewTag(reference)
	check(t, err)
	path := filepath.Join(t.TempDir(), "busybox.tar")
	check(t, tarball.WriteToFile(path, tag, image))
	return cluster.Image{Reference: reference, ID: id.String(), Tarball: path}
}

func busyboxLayer(t testing.TB) []byte {
	t.Helper()
	path, err := programs.Path(t.Context(), "busybox", os.Stderr)
	check(t, err)
	program, err := os.ReadFile(path)
	check(t, err)
	applets, err := exec.CommandContext(t.Context(), path, "--list").Output()
	check(t, err)

	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	check(t, files.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}))
	check(t, files.WriteHeader(&tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}))
	check(t, files.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))}))
	_, err = files.Write(program)
	check(t, err)
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			check(t, files.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}))
		}
	}
	check(t, files.Close())
	return layer.Bytes()
}
