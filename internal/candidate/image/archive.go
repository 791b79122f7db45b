package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
)

const (
	maxEntries  = 10_000
	maxDocument = 4 << 20
	maxHops     = 8
)

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// openBuildOutput opens a file that a build wrote, and accepts only a regular file. A symlink could lead to the
// harness's secrets, and a named pipe could block for ever.
func openBuildOutput(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, malformedf("nothing was written; a command writes its image to $%s", tarballVariable)
	} else if err != nil {
		return nil, malformedf("the result must be a regular file, and no link: %w", err)
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, malformedf("the result must be a regular file")
	}
	return file, nil
}

// storeArchive stores the image in a `docker save` or OCI tarball, which may be compressed.
func (c cache) storeArchive(ctx context.Context, name string) (Built, error) {
	file, err := openBuildOutput(name)
	if err != nil {
		return Built{}, err
	}
	defer func() { _ = file.Close() }()
	plain := file
	magic := make([]byte, len(zstdMagic))
	_, _ = file.ReadAt(magic, 0)
	if bytes.HasPrefix(magic, gzipMagic) || bytes.Equal(magic, zstdMagic) {
		if plain, err = os.CreateTemp(c.dir, "partial-"); err != nil {
			return Built{}, err
		}
		defer func() { _, _ = plain.Close(), os.Remove(plain.Name()) }()
		stream, err := decompress(file)
		if err != nil {
			return Built{}, err
		}
		defer func() { _ = stream.Close() }()
		if err := copyBounded(ctx, plain, stream, maxImageBytes); err != nil {
			return Built{}, err
		}
	}
	a, err := indexArchive(plain)
	if err != nil {
		return Built{}, err
	}
	from, err := a.image(c.arch)
	if err != nil {
		return Built{}, err
	}
	return c.store(ctx, from)
}

// An archive is read in place. Nothing is unpacked, so no name or link in it can touch the file system.
type archive struct {
	files map[string]*io.SectionReader
	links map[string]string
}

func indexArchive(file *os.File) (archive, error) {
	a := archive{files: map[string]*io.SectionReader{}, links: map[string]string{}}
	info, err := file.Stat()
	if err != nil {
		return a, err
	}
	whole := io.NewSectionReader(file, 0, info.Size())
	reader := tar.NewReader(whole)
	for range maxEntries {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return a, nil
		} else if err != nil {
			return a, malformedf("read the tarball: %w", err)
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeReg:
			offset, _ := whole.Seek(0, io.SeekCurrent)
			a.files[name] = io.NewSectionReader(file, offset, header.Size)
		case tar.TypeSymlink: // docker save links a layer that repeats to its first copy.
			a.links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeLink:
			a.links[name] = path.Clean(header.Linkname)
		}
	}
	return a, malformedf("the tarball has %d entries or more; it must hold an image, not a file system", maxEntries)
}

func (a archive) open(name string) (io.Reader, error) {
	at := path.Clean(name)
	for range maxHops {
		if file, ok := a.files[at]; ok {
			return io.NewSectionReader(file, 0, file.Size()), nil
		}
		at = a.links[at]
	}
	return nil, malformedf("the tarball has no file %.100q; it must be in the format of `docker save`, or an OCI layout", name)
}

func (a archive) read(name string) ([]byte, error) {
	file, err := a.open(name)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, maxDocument))
}

func decode[T any](a archive, name string) (document T, err error) {
	data, err := a.read(name)
	if err != nil {
		return document, err
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return document, malformedf("read %.100q: %w", name, err)
	}
	return document, nil
}

func (a archive) image(arch string) (source, error) {
	var entries []dockerEntry
	var err error
	if _, saved := a.files["manifest.json"]; saved {
		entries, err = decode[[]dockerEntry](a, "manifest.json")
	} else {
		budget := 100
		entries, err = a.ociEntries("index.json", arch, &budget)
	}
	if err != nil {
		return source{}, err
	}
	if len(entries) != 1 {
		return source{}, malformedf("the tarball holds %d images for linux/%s, and must hold one", len(entries), arch)
	}
	return a.source(entries[0])
}

func (a archive) source(entry dockerEntry) (from source, err error) {
	if from.config, err = a.read(entry.Config); err != nil {
		return source{}, err
	}
	for _, name := range entry.Layers {
		from.layers = append(from.layers, func() (io.ReadCloser, error) {
			file, err := a.open(name)
			if err != nil {
				return nil, err
			}
			return decompress(file)
		})
	}
	return from, nil
}

// ociEntries lists the images under an index that may suit the architecture. The budget stops a cycle of indexes.
func (a archive) ociEntries(name, arch string, budget *int) ([]dockerEntry, error) {
	index, err := decode[v1.IndexManifest](a, name)
	if err != nil {
		return nil, err
	}
	var entries []dockerEntry
	seen := map[v1.Hash]bool{}
	for _, child := range index.Manifests {
		*budget--
		if *budget < 0 {
			return nil, malformedf("the tarball's index has too many entries")
		}
		if p := child.Platform; seen[child.Digest] || p != nil && (p.OS != "linux" || p.Architecture != arch) {
			continue
		}
		seen[child.Digest] = true
		if child.MediaType.IsIndex() {
			nested, err := a.ociEntries(blobPath(child.Digest), arch, budget)
			if err != nil {
				return nil, err
			}
			entries = append(entries, nested...)
			continue
		}
		manifest, err := decode[v1.Manifest](a, blobPath(child.Digest))
		if err != nil {
			return nil, err
		}
		entry := dockerEntry{Config: blobPath(manifest.Config.Digest)}
		for _, layer := range manifest.Layers {
			entry.Layers = append(entry.Layers, blobPath(layer.Digest))
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// decompress detects the compression from the first bytes, since `docker save` records no media types.
func decompress(from io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(from, 64<<10)
	magic, _ := buffered.Peek(len(zstdMagic))
	switch {
	case bytes.HasPrefix(magic, gzipMagic):
		stream, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, malformedf("decompress: %w", err)
		}
		return decompressor{stream}, nil
	case bytes.Equal(magic, zstdMagic):
		stream, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, malformedf("decompress: %w", err)
		}
		return decompressor{stream.IOReadCloser()}, nil
	}
	return io.NopCloser(buffered), nil
}

// A decompressor reports read errors as malformed, which separates a corrupt image from a failure to write it to disk.
type decompressor struct{ io.ReadCloser }

func (b decompressor) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = malformedf("decompress: %w", err)
	}
	return n, err
}
