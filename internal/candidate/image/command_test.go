package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/shakedown/shakedown/scenarios"
)

const copyImage = `cp image.tar "$SHAKEDOWN_IMAGE_TAR"`

func saved(t *testing.T, images ...v1.Image) string {
	t.Helper()
	tagged := map[name.Reference]v1.Image{}
	for i, img := range images {
		tag, err := name.NewTag("theirs:" + strings.Repeat("v", i+1))
		must(t, err)
		tagged[tag] = img
	}
	var out bytes.Buffer
	must(t, tarball.MultiRefWrite(tagged, &out))
	return out.String()
}

func ociTarball(t *testing.T, index v1.ImageIndex) string {
	t.Helper()
	dir := t.TempDir()
	_, err := layout.Write(dir, index)
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	must(t, err, w.AddFS(os.DirFS(dir)), w.Close())
	return out.String()
}

func gzipped(t *testing.T, content string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(content))
	must(t, err, w.Close())
	return out.String()
}

// multiPlatform returns an index for arm64 and amd64, and the ID of the second.
func multiPlatform(t *testing.T) (index v1.ImageIndex, id string) {
	t.Helper()
	index = empty.Index
	for _, arch := range []string{"arm64", "amd64"} {
		var img v1.Image
		img, id = randomImage(t, arch)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	return index, id
}

func TestCommandFormats(t *testing.T) {
	img, id := randomImage(t, "amd64")
	platforms, platformID := multiPlatform(t)
	digests := map[string]string{}
	for format, tc := range map[string]struct{ content, id string }{
		"docker save":   {saved(t, img), id},
		"gzipped":       {gzipped(t, saved(t, img)), id},
		"OCI":           {ociTarball(t, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: img})), id},
		"OCI, an index": {ociTarball(t, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: platforms})), platformID},
	} {
		built, _ := build(t, request(t, scenarios.Image{Command: `test "$SHAKEDOWN_ARCH" = amd64 && ` + copyImage}, map[string]string{"image.tar": tc.content}))
		if _, files := load(t, built); built.ID != tc.id || len(files) != 2 {
			t.Errorf("%s: got %s with %d files, want %s", format, built.ID, len(files), tc.id)
		}
		if earlier, ok := digests[tc.id]; ok && earlier != built.Digest {
			t.Errorf("%s: the digest depends on the format", format)
		}
		digests[tc.id] = built.Digest
	}
}

func TestCommandFailures(t *testing.T) {
	img, _ := randomImage(t, "amd64")
	other, _ := randomImage(t, "arm64")
	elsewhere := filepath.Join(checkout(t, map[string]string{"private.tar": saved(t, img)}), "private.tar")
	config, err := img.ConfigFile()
	must(t, err)
	lying := strings.Replace(saved(t, img), config.RootFS.DiffIDs[0].Hex, strings.Repeat("0", 64), 1)
	zipped := gzipped(t, saved(t, img))

	for _, tc := range []struct{ command, content, reason string }{
		{"exit 3", "", "exited with 3"},
		{"true", "", "nothing was written"},
		{`ln -s ` + elsewhere + ` "$SHAKEDOWN_IMAGE_TAR"`, "", "no link"},
		{`mkfifo "$SHAKEDOWN_IMAGE_TAR"`, "", "regular file"},
		{copyImage, "some text", "read the tarball"},
		{copyImage, "", "docker save"},
		{copyImage, zipped[:len(zipped)/2], "decompress"},
		{copyImage, saved(t, other), "linux/arm64"},
		{copyImage, saved(t, img, other), "holds 2 images"},
		{copyImage, lying, "does not have the digest"},
		{`ln -s ` + elsewhere + ` index.json && tar -cf "$SHAKEDOWN_IMAGE_TAR" index.json`, "", "has no file"},
	} {
		fails(t, request(t, scenarios.Image{Command: tc.command}, map[string]string{"image.tar": tc.content}), tc.reason)
	}
	r := request(t, scenarios.Image{Command: "sleep 600"}, nil)
	r.Timeout = 3 * time.Second
	fails(t, r, "did not finish")
}

func TestCommandIsReusedUntilAnInputChanges(t *testing.T) {
	img, _ := randomImage(t, "amd64")
	files := map[string]string{"app/image.tar": saved(t, img), "app/scripts/deep/a": "a", "app/unlisted": ""}
	r := request(t, scenarios.Image{Command: "echo ran; " + copyImage, Inputs: []string{"*.tar", "./scripts"}}, nil)
	r.Dir = "app"
	for _, step := range []struct {
		change string
		apply  func()
		runs   bool
	}{
		{"the first time", func() {}, true},
		{"nothing", func() {}, false},
		{"another file", func() { files["app/unlisted"] = "changed" }, false},
		{"an input", func() { files["app/scripts/deep/a"] = "changed" }, true},
		{"a new input", func() { files["app/scripts/b"] = "" }, true},
		{"the command", func() { r.Image.Command += " # changed" }, true},
		{"no inputs", func() { r.Image.Inputs = nil }, true},
		{"still no inputs", func() {}, true},
	} {
		step.apply()
		r.Checkout = checkout(t, files)
		if _, log := build(t, r); strings.Contains(log, "ran\n") != step.runs {
			t.Errorf("after %s, running should be %t: %q", step.change, step.runs, log)
		}
	}
}

func TestCommandSeesOnlyItsInputs(t *testing.T) {
	r := request(t, scenarios.Image{Command: "cat unlisted", Inputs: []string{"listed"}}, map[string]string{"listed": "", "unlisted": ""})
	fails(t, r, "sees only the files listed")
	must(t, os.Symlink(checkout(t, map[string]string{"private": ""}), filepath.Join(r.Checkout, "link")))
	for _, input := range []string{"missing", "..", "link", "link/private"} {
		r.Image.Inputs = []string{input}
		fails(t, r, "input 1")
	}
}
