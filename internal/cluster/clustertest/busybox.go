package clustertest

import (
	"archive/tar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/ctr"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// Busybox imports a small image into the shared cluster. Its programs are in /bin, and by default it sleeps.
// They are statically linked, so only nslookup can resolve host names.
func Busybox(t testing.TB) cluster.Image {
	t.Helper()
	image := BusyboxTarball(t, "shakedown.local/busybox:test")
	Import(t, image)
	return image
}

// BusyboxTarball builds that image under any name, and imports it nowhere. Each name has an ID of its own.
func BusyboxTarball(t testing.TB, reference string) cluster.Image {
	t.Helper()
	program, err := programs.Path(t.Context(), "busybox", os.Stderr)
	check(t, err)
	applets, err := exec.CommandContext(t.Context(), program, "--list").Output()
	check(t, err)
	files := []*tar.Header{{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}, {Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			files = append(files, &tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"})
		}
	}
	image, err := ctr.Scratch(v1.Config{
		Cmd:    []string{"sh", "-c", "trap exit TERM; sleep 86400 & wait"},
		Env:    []string{"PATH=/bin"},
		Labels: map[string]string{"name": reference},
	}, program, "bin/busybox", files...)
	check(t, err)
	id, err := image.ConfigName()
	check(t, err)
	tag, err := name.NewTag(reference)
	check(t, err)
	path := filepath.Join(t.TempDir(), "busybox.tar")
	check(t, tarball.WriteToFile(path, tag, image))
	return cluster.Image{Reference: reference, ID: id.String(), Tarball: path}
}
