// Package binary supplies the rig's programs for Linux: those that `make` embedded, or else ones that are
// built on first use.
package binary

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
)

const module = "github.com/shakedown/shakedown"

// inputs are the parts of the module that the rig is built from.
var inputs = []string{
	"go.mod", "cmd/shakedown-rig", "cmd/shakedown-rig-server", "internal/host/sleep", "internal/host/relay", "internal/candidate/sandbox/guest", "internal/model/label",
	"internal/model/network", "internal/model/traffic", "internal/model/strictyaml", "internal/model/template", "scenarios",
	"internal/model/expr", "internal/model/field", "internal/model/redact", "internal/model/toxic", "internal/rig", "internal/model/verdict",
}

// A Program is one of the rig's commands.
type Program string

// The rig's programs.
const (
	// Helper is the CNI plugin, and does the rig's other small jobs.
	Helper Program = "shakedown-rig"
	// Server is the rig itself.
	Server Program = "shakedown-rig-server"
)

// File names the program as built for an architecture.
func (p Program) File(arch string) string { return string(p) + "-" + arch }

// Binary returns the whole of a program.
func Binary(ctx context.Context, p Program, arch string) ([]byte, error) {
	file, err := Open(ctx, p, arch)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}

// A File is an open program.
type File interface {
	fs.File
	io.ReaderAt
}

// Open opens a program for an architecture, named as in GOARCH.
func Open(ctx context.Context, p Program, arch string) (File, error) {
	if arch != "amd64" && arch != "arm64" {
		return nil, fmt.Errorf("there is no rig for %q; use an amd64 or arm64 cluster", arch)
	}
	if program, err := embedded(p.File(arch)); !errors.Is(err, fs.ErrNotExist) {
		return program, err
	}
	program, err := cached(ctx, p, arch)
	if err != nil {
		return nil, fmt.Errorf("build the rig (this needs Go; a shakedown built by `make` has it embedded): %w", err)
	}
	return program, nil
}

func cached(ctx context.Context, p Program, arch string) (File, error) {
	dir, err := source(ctx)
	if err != nil {
		return nil, err
	}
	digest, err := digestOf(dir)
	if err != nil {
		return nil, err
	}
	cache, err := programs.CacheDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(cache, "rig", digest+"-"+p.File(arch))
	if file, err := os.Open(path); err == nil {
		return file, nil
	}
	if _, err := disk.Once(path, func() ([]byte, error) { return build(ctx, dir, p, arch) }); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// source is the directory that this program was built from, or else its version of the module.
func source(ctx context.Context) (string, error) {
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		if _, err := os.Stat(file); err == nil {
			return filepath.Join(file, "..", "..", "..", ".."), nil
		}
	}
	version := moduleVersion()
	if !strings.HasPrefix(version, "v") || strings.HasSuffix(version, "+dirty") {
		return "", errors.New("this program's source has moved, and it has no published version")
	}
	answer, err := output(exec.CommandContext(ctx, "go", "mod", "download", "-json", module+"@"+version), os.TempDir())
	if err != nil {
		return "", err
	}
	var download struct{ Dir string }
	if err := json.Unmarshal(answer, &download); err != nil {
		return "", fmt.Errorf("read the answer of go mod download: %w", err)
	}
	return download.Dir, nil
}

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				return m.Version
			}
		}
	}
	return ""
}

func digestOf(dir string) (string, error) {
	sum, tree := sha256.New(), os.DirFS(dir)
	for _, input := range inputs {
		err := fs.WalkDir(tree, input, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || name != "go.mod" && (!strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go")) {
				return err
			}
			text, err := fs.ReadFile(tree, name)
			sum.Write(fmt.Appendf(nil, "%s %d\n%s", name, len(text), text))
			return err
		})
		if err != nil {
			return "", fmt.Errorf("read the rig's source: %w", err)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12]), nil
}

func build(ctx context.Context, dir string, p Program, arch string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "shakedown-rig-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	out := filepath.Join(scratch, string(p))
	command := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-buildmode=exe",
		"-ldflags=-s -w", "-o", out, "./cmd/"+string(p))
	if _, err := output(command, dir, "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}

func output(command *exec.Cmd, dir string, env ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append(append(os.Environ(), "GOWORK=off"), env...)
	stdout, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w: %.2000s%.2000s", command.Args[1], err, stderr.Bytes(), stdout)
	}
	return stdout, nil
}
