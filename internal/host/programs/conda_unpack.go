package programs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// unpackConda installs a package of either format: a compressed tarball, or a zip of two.
func unpackConda(archive *io.SectionReader, name, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if strings.HasSuffix(name, ".tar.bz2") {
		err = untar(bzip2.NewReader(archive), root)
	} else {
		err = unzipTarballs(archive, root)
	}
	if err == nil {
		err = relocate(root)
	}
	return errors.Join(err, root.RemoveAll("info"))
}

func unzipTarballs(archive *io.SectionReader, root *os.Root) error {
	parts, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return err
	}
	for _, part := range parts.File {
		if !strings.HasSuffix(part.Name, ".tar.zst") {
			continue
		}
		packed, err := part.Open()
		if err != nil {
			return err
		}
		tarball, err := zstd.NewReader(packed)
		if err != nil {
			return err
		}
		err = untar(tarball, root)
		tarball.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func untar(from io.Reader, root *os.Root) error {
	for files := tar.NewReader(from); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = root.MkdirAll(path.Dir(header.Name), 0o755)
		}
		switch {
		case err != nil:
		case header.Typeflag == tar.TypeSymlink:
			err = root.Symlink(header.Linkname, header.Name)
		case header.Typeflag == tar.TypeLink:
			err = root.Link(header.Linkname, header.Name)
		case header.Typeflag == tar.TypeReg:
			var file *os.File
			if file, err = root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, header.FileInfo().Mode().Perm()|0o644); err == nil {
				_, err = io.Copy(file, files)
				err = errors.Join(err, file.Close())
			}
		}
		if err != nil {
			return err
		}
	}
}

// relocate writes the package's directory where its files name the one in which they were built.
func relocate(root *os.Root) error {
	text, err := root.ReadFile("info/paths.json")
	if err != nil {
		return err
	}
	var listed struct {
		Paths []struct {
			Name        string `json:"_path"`
			Placeholder string `json:"prefix_placeholder"`
			Mode        string `json:"file_mode"`
		}
	}
	if err := json.Unmarshal(text, &listed); err != nil {
		return err
	}
	for _, file := range listed.Paths {
		if file.Placeholder == "" {
			continue
		}
		content, err := root.ReadFile(file.Name)
		if err != nil {
			return err
		}
		built, here := []byte(file.Placeholder), []byte(root.Name())
		switch {
		case file.Mode != "binary":
			content = bytes.ReplaceAll(content, built, here)
		case len(here) > len(built):
			return fmt.Errorf("the path %s is too long for it; set SHAKEDOWN_CACHE to a shorter one", here)
		default:
			// A string in a program keeps its length, so that nothing moves.
			content = regexp.MustCompile(regexp.QuoteMeta(file.Placeholder)+`[^\x00]*`).ReplaceAllFunc(content, func(old []byte) []byte {
				padded := make([]byte, len(old))
				copy(padded, bytes.ReplaceAll(old, built, here))
				return padded
			})
		}
		if err := root.WriteFile(file.Name, content, 0); err != nil {
			return err
		}
	}
	return nil
}
