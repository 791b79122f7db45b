package image

import (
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
	return c.storeBinary(context.Background(), at, bytes.NewReader(binary))
}

func (c cache) storeBinary(ctx context.Context, at string, binary content, beside ...layerFile) (Built, error) {
	if !path.IsAbs(at) || path.Clean(at) != at || at == "/" {
		return Built{}, fmt.Errorf("the binary's place in the image, %q, must be an absolute path", at)
	}
	base, top := baseLayer(), append(layer{{name: at[1:], mode: 0o755, content: binary}}, beside...)
	for dir := path.Dir(at); dir != "/"; dir = path.Dir(dir) {
		top = slices.Insert(top, 0, layerFile{name: dir[1:] + "/", mode: 0o755})
	}
	baseID, baseErr := base.digest()
	topID, topErr := top.digest()
	if err := errors.Join(baseErr, topErr); err != nil {
		return Built{}, err
	}
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: c.arch,
		Config: v1.Config{Entrypoint: []string{at}, User: user, WorkingDir: "/", Env: []string{"PATH=" + path.Dir(at), "HOME=/tmp"}},
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{baseID, topID}},
	})
	if err != nil {
		return Built{}, err
	}
	if built, ok := c.find("binary", string(config)); ok {
		return built, nil
	}
	built, err := c.store(ctx, source{config: config, layers: []func() (io.ReadCloser, error){base.open, top.open}})
	if err != nil {
		return Built{}, err
	}
	return built, c.record(built, "binary", string(config))
}

// baseLayer is the same on every machine: its certificates are Mozilla's, from a pinned module.
var baseLayer = sync.OnceValue(func() layer {
	var certificates []byte
	for root := range bundle.Roots() {
		// A PEM file cannot express a constraint, so constrained roots are left out.
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return layer{
		{name: "etc/", mode: 0o755},
		{name: "etc/group", mode: 0o644, content: strings.NewReader("root:x:0:\nnonroot:x:65532:\n")},
		{name: "etc/passwd", mode: 0o644, content: strings.NewReader("root:x:0:0::/:/sbin/nologin\nnonroot:x:" + user + "::/tmp:/sbin/nologin\n")},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: bytes.NewReader(certificates)},
		{name: "tmp/", mode: 0o1777},
	}
})

// Rig makes the image that holds the rig's two programs.
func Rig(ctx context.Context, arch string) (Built, error) {
	programs := map[binary.Program]content{}
	for _, program := range []binary.Program{binary.Helper, binary.Server} {
		file, err := binary.Open(ctx, program, arch)
		if err != nil {
			return Built{}, err
		}
		defer func() { _ = file.Close() }()
		if programs[program], err = contentOf(file); err != nil {
			return Built{}, err
		}
	}
	c, err := openCache(string(binary.Helper), arch)
	if err != nil {
		return Built{}, err
	}
	return c.storeBinary(ctx, rig.Helper, programs[binary.Helper], layerFile{name: rig.Server[1:], mode: 0o755, content: programs[binary.Server]})
}
