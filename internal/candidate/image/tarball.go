package image

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	blockSize = 512
	// maxImageBytes keeps a small compressed layer from filling the disk.
	maxImageBytes = 32 << 30
)

// A source is an image that is about to be written to the cache.
type source struct {
	// config is kept byte for byte, since its digest is the image's ID.
	config []byte
	// layers open as uncompressed tar streams.
	layers []func() (io.ReadCloser, error)
}

// dockerEntry is one image in the manifest.json of `docker save`.
type dockerEntry struct {
	Config   string
	RepoTags []string
	Layers   []string
}

// writeTarball writes an archive that is both an OCI layout and the output of `docker save`, and returns
// its manifest's digest. Nothing is compressed: that would cost more than the import it precedes, and
// would tie the digest to a compressor's version.
func writeTarball(ctx context.Context, file *os.File, from source, reference, arch string) (v1.Hash, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(from.config))
	switch {
	case err != nil:
		return v1.Hash{}, malformedf("read the image's configuration: %w", err)
	case config.OS != "linux" || config.Architecture != arch:
		return v1.Hash{}, malformedf("the image is for %.20s/%.20s, and the cluster is linux/%s", config.OS, config.Architecture, arch)
	case len(from.layers) == 0 || len(from.layers) != len(config.RootFS.DiffIDs):
		return v1.Hash{}, malformedf("the image has %d layers, and its configuration lists %d", len(from.layers), len(config.RootFS.DiffIDs))
	}

	w := &tarballWriter{file: file, sizes: map[v1.Hash]int64{}}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: w.blob(types.OCIConfigJSON, from.config)}
	entry := dockerEntry{Config: blobPath(manifest.Config.Digest), RepoTags: []string{reference}}
	for i, open := range from.layers {
		want := config.RootFS.DiffIDs[i]
		size, err := w.layer(ctx, want, open)
		if err != nil {
			return v1.Hash{}, err
		}
		manifest.Layers = append(manifest.Layers, v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: want, Size: size})
		entry.Layers = append(entry.Layers, blobPath(want))
	}
	top := w.blob(manifest.MediaType, w.encode(manifest))
	top.Annotations = map[string]string{"io.containerd.image.name": reference}
	w.add("index.json", w.encode(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{top}}))
	w.add("manifest.json", w.encode([]dockerEntry{entry}))
	w.add("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`))
	w.write(make([]byte, 2*blockSize))
	return top.Digest, w.err
}

// A tarballWriter appends files and remembers its first error. Unlike tar.Writer, it can take a stream of
// unknown length, by going back to write the header.
type tarballWriter struct {
	file   *os.File
	offset int64
	sizes  map[v1.Hash]int64
	err    error
}

func (w *tarballWriter) Write(p []byte) (int, error) {
	w.write(p)
	return len(p), w.err
}

func (w *tarballWriter) write(p []byte) {
	if w.err == nil {
		_, w.err = w.file.Write(p)
		w.offset += int64(len(p))
	}
}

func (w *tarballWriter) encode(document any) []byte {
	data, err := json.Marshal(document)
	w.err = errors.Join(w.err, err)
	return data
}

// entry appends one file, whose content is what fill writes.
func (w *tarballWriter) entry(name string, fill func()) int64 {
	start := w.offset
	w.write(make([]byte, blockSize))
	fill()
	size := w.offset - start - blockSize
	w.write(make([]byte, -size&(blockSize-1)))
	if w.err == nil {
		// A GNU header takes one block whatever the size.
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size, Format: tar.FormatGNU}
		w.err = tar.NewWriter(io.NewOffsetWriter(w.file, start)).WriteHeader(header)
	}
	return size
}

func (w *tarballWriter) add(name string, data []byte) { w.entry(name, func() { w.write(data) }) }

func (w *tarballWriter) blob(kind types.MediaType, data []byte) v1.Descriptor {
	digest := digestOf(data)
	w.add(blobPath(digest), data)
	return v1.Descriptor{MediaType: kind, Digest: digest, Size: int64(len(data))}
}

// layer appends a layer unless it is already there, and verifies its digest, so that the image's ID covers every byte.
func (w *tarballWriter) layer(ctx context.Context, want v1.Hash, open func() (io.ReadCloser, error)) (int64, error) {
	if size, ok := w.sizes[want]; ok {
		return size, nil
	}
	if want.Algorithm != "sha256" {
		return 0, malformedf("a layer's digest is not a sha256")
	}
	stream, err := open()
	if err != nil {
		return 0, err
	}
	defer func() { _ = stream.Close() }()
	hash := sha256.New()
	size := w.entry(blobPath(want), func() { err = copyBounded(ctx, io.MultiWriter(w, hash), stream, maxImageBytes-w.offset) })
	if err != nil {
		return 0, err
	}
	if hex.EncodeToString(hash.Sum(nil)) != want.Hex {
		return 0, malformedf("a layer does not have the digest %s, which the configuration gives it", want)
	}
	w.sizes[want] = size
	return size, nil
}

// copyBounded copies until the stream ends, the context is cancelled or the limit is passed.
func copyBounded(ctx context.Context, to io.Writer, from io.Reader, limit int64) error {
	const step = 16 << 20
	for ; limit > 0; limit -= step {
		if err := ctx.Err(); err != nil {
			return err
		}
		if n, err := io.Copy(to, io.LimitReader(from, step)); err != nil || n < step {
			return err
		}
	}
	return malformedf("the image is larger than %d GiB", maxImageBytes>>30)
}

func digestOf(data []byte) v1.Hash {
	sum := sha256.Sum256(data)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }
