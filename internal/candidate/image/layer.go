package image

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/shakedown/shakedown/internal/rig/binary"
)

// A layer is read from its files each time it is needed, so a large program is never held in memory.
type layer []layerFile

// A layerFile has no time and no owner, which would make digests differ. A name that ends in / is a directory.
type layerFile struct {
	name    string
	mode    int64
	content content
}

// content can be read more than once.
type content interface {
	io.ReaderAt
	Size() int64
}

// contentOf is valid until the file is closed.
func contentOf(file binary.File) (content, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(file, 0, info.Size()), nil
}

func (l layer) digest() (v1.Hash, error) {
	sum := sha256.New()
	err := l.write(sum)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}, err
}

func (l layer) open() (io.ReadCloser, error) {
	r, w := io.Pipe()
	go func() { _ = w.CloseWithError(l.write(w)) }()
	return r, nil
}

func (l layer) write(to io.Writer) error {
	w := tar.NewWriter(to)
	for _, file := range l {
		if err := file.write(w); err != nil {
			return fmt.Errorf("add %s to a layer: %w", file.name, err)
		}
	}
	return w.Close()
}

func (f layerFile) write(w *tar.Writer) error {
	if strings.HasSuffix(f.name, "/") {
		return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: f.name, Mode: f.mode})
	}
	if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: f.mode, Size: f.content.Size()}); err != nil {
		return err
	}
	_, err := io.Copy(w, io.NewSectionReader(f.content, 0, f.content.Size()))
	return err
}
