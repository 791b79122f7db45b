package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/binary"
)

// user is numeric, because the kubelet cannot check runAsNonRoot against a name.
const user = "65532:65532"

// FromBinary makes an image whose entrypoint is one static binary, at an absolute path.
func FromBinary(repository, at string, binary []byte, arch string) (Built, error) {
	c, err := openCache(repository, arch)
	if err != nil {
		return Built{}, err
	}
	return c.storeBinary(context.Background(), at, binary)
}

func (c cache) storeBinary(ctx context.Context, at string, binary []byte, beside ...layerFile) (Built, error) {
	if !path.IsAbs(at) || path.Clean(at) != at || at == "/" {
		return Built{}, fmt.Errorf("the binary's place in the image, %q, must be an absolute path", at)
	}
	base, err := baseLayer()
	if err != nil {
		return Built{}, err
	}
	files := []layerFile{{name: at[1:], mode: 0o755, content: binary}}
	for dir := path.Dir(at); dir != "/"; dir = path.Dir(dir) {
		files = slices.Insert(files, 0, layerFile{name: dir[1:] + "/", mode: 0o755})
	}
	top, err := layerOf(append(files, beside...))
	if err != nil {
		return Built{}, err
	}
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: c.arch,
		Config: v1.Config{Entrypoint: []string{at}, User: user, WorkingDir: "/", Env: []string{"PATH=" + path.Dir(at), "HOME=/tmp"}},
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{digestOf(base), digestOf(top)}},
	})
	if err != nil {
		return Built{}, err
	}
	if built, ok := c.find("binary", string(config)); ok {
		return built, nil
	}
	from := source{config: config}
	for _, layer := range [][]byte{base, top} {
		from.layers = append(from.layers, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layer)), nil })
	}
	built, err := c.store(ctx, from)
	if err != nil {
		return Built{}, err
	}
	return built, c.record(built, "binary", string(config))
}

// baseLayer is the same on every machine: its certificates are Mozilla's, from a pinned module.
var baseLayer = sync.OnceValues(func() ([]byte, error) {
	var certificates []byte
	for root := range bundle.Roots() {
		// A PEM file cannot express a constraint, so constrained roots are left out.
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return layerOf([]layerFile{
		{name: "etc/", mode: 0o755},
		{name: "etc/group", mode: 0o644, content: []byte("root:x:0:\nnonroot:x:65532:\n")},
		{name: "etc/passwd", mode: 0o644, content: []byte("root:x:0:0::/:/sbin/nologin\nnonroot:x:" + user + "::/tmp:/sbin/nologin\n")},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: certificates},
		{name: "tmp/", mode: 0o1777},
	})
})

// A layerFile has no time and no owner, which would make digests differ. A name that ends in / is a directory.
type layerFile struct {
	name    string
	mode    int64
	content []byte
}

func layerOf(files []layerFile) ([]byte, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, file := range files {
		layer.Grow(len(file.content) + 8*blockSize)
		header := &tar.Header{Typeflag: tar.TypeReg, Name: file.name, Mode: file.mode, Size: int64(len(file.content))}
		if strings.HasSuffix(file.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		err := w.WriteHeader(header)
		_, writing := w.Write(file.content)
		if err := errors.Join(err, writing); err != nil {
			return nil, fmt.Errorf("add %s to a layer: %w", file.name, err)
		}
	}
	err := w.Close()
	return layer.Bytes(), err
}

// Rig makes the image that holds the rig's two programs.
func Rig(ctx context.Context, arch string) (Built, error) {
	helper, err := binary.Binary(ctx, binary.Helper, arch)
	if err != nil {
		return Built{}, err
	}
	server, err := binary.Binary(ctx, binary.Server, arch)
	if err != nil {
		return Built{}, err
	}
	c, err := openCache(string(binary.Helper), arch)
	if err != nil {
		return Built{}, err
	}
	return c.storeBinary(ctx, rig.Helper, helper, layerFile{name: rig.Server[1:], mode: 0o755, content: server})
}
