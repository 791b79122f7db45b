package ctr

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Scratch builds an image for this machine that holds one static program, and any directories and links.
func Scratch(config v1.Config, program, pathInImage string, others ...*tar.Header) (v1.Image, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	for _, header := range append(others, &tar.Header{Name: pathInImage, Mode: 0o755, Size: int64(len(content))}) {
		if err := files.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	_, err = files.Write(content)
	if err := errors.Join(err, files.Close()); err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: config})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
}
