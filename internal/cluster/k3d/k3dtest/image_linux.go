package k3dtest

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"github.com/shakedown/shakedown/internal/cluster/node"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// importNodeImage streams a root file system made of this machine's programs into the engine.
func importNodeImage(ctx context.Context, docker *client.Client) error {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() { writer.CloseWithError(writeRoot(ctx, writer)) }()
	progress, err := docker.ImageImport(ctx, image.ImportSource{Source: reader, SourceName: "-"}, nodeImage, image.ImportOptions{
		Changes: []string{`ENTRYPOINT ["` + entrypoint + `"]`, "ENV PATH=" + programDir + ":/bin", "VOLUME /var/lib/node"},
	})
	if err != nil {
		return err
	}
	defer func() { _ = progress.Close() }()
	report, err := io.ReadAll(progress)
	if err != nil {
		return err
	}
	if strings.Contains(string(report), `"error"`) {
		return errors.New(string(report))
	}
	return nil
}

// A root is a file system being written as a tarball.
type root struct {
	*tar.Writer
	written map[string]bool
}

func writeRoot(ctx context.Context, w io.Writer) error {
	r := root{tar.NewWriter(w), map[string]bool{}}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	files := map[string]string{entrypoint: self}
	for _, name := range append(node.Programs(), "busybox") {
		if files[filepath.Join(programDir, name)], err = programs.Path(ctx, name, os.Stderr); err != nil {
			return err
		}
	}
	// The kubelet uses options that busybox's do not have.
	for _, name := range []string{"mount", "umount"} {
		if files["/bin/"+name], err = exec.LookPath(name); err != nil {
			return err
		}
	}
	for to, from := range files {
		if err := r.program(ctx, from, to); err != nil {
			return err
		}
	}
	for _, applet := range []string{"sh", "cat", "grep", "sleep"} {
		err = errors.Join(err, r.link(programDir+"/busybox", "/bin/"+applet))
	}
	return errors.Join(err,
		r.link("/run", "/var/run"),
		r.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}),
		r.WriteHeader(&tar.Header{Name: "etc/passwd", Mode: 0o644}),
		r.Close())
}

// program copies a program with all that it needs to run.
func (r root) program(ctx context.Context, from, to string) error {
	if err := errors.Join(r.copy(from, to), r.libraries(ctx, from)); err != nil {
		return err
	}
	// Where a package came with libraries, its program is a script that names files under the package's root.
	unpacked := filepath.Join(filepath.Dir(from), "..", "root")
	if info, err := os.Lstat(from); err != nil || !info.Mode().IsRegular() || !strings.HasPrefix(filepath.Base(filepath.Dir(unpacked)), "deb-") || r.written[unpacked] {
		return err
	}
	r.written[unpacked] = true
	return filepath.WalkDir(unpacked, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			return errors.Join(err, r.link(target, path))
		case strings.HasSuffix(filepath.Dir(path), "bin"):
			return errors.Join(r.copy(path, path), r.libraries(ctx, path))
		}
		return r.copy(path, path)
	})
}

var libraryPath = regexp.MustCompile(`(/.*) \(0x`)

func (r root) libraries(ctx context.Context, program string) error {
	listing, _ := exec.CommandContext(ctx, "ldd", program).Output() // fails for what needs no library
	for _, match := range libraryPath.FindAllStringSubmatch(string(listing), -1) {
		if err := r.copy(match[1], filepath.Clean(match[1])); err != nil {
			return err
		}
		// A library found beside its program must be found without it too.
		if err := r.link(filepath.Clean(match[1]), "/usr/lib/"+filepath.Base(match[1])); err != nil {
			return err
		}
	}
	return nil
}

func (r root) copy(from, to string) error {
	if r.written[to] {
		return nil
	}
	r.written[to] = true
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := r.WriteHeader(&tar.Header{Name: to[1:], Mode: 0o755, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(r, file)
	return err
}

func (r root) link(target, path string) error {
	if r.written[path] {
		return nil
	}
	r.written[path] = true
	return r.WriteHeader(&tar.Header{Name: path[1:], Typeflag: tar.TypeSymlink, Linkname: target})
}
