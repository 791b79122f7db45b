package image

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/evidence"
)

// goBuild omits the symbol table and DWARF, which stack traces do not need. That halves link and import time.
const goBuild = `exec go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$SHAKEDOWN_BINARY" "$1"`

// goPackage matches a package path, and no flag, pattern or version.
var goPackage = regexp.MustCompile(`^[\w.][\w./~+-]*$`)

func buildGo(ctx context.Context, r Request, c cache) (Built, error) {
	if !goPackage.MatchString(r.Image.Go) || strings.Contains(r.Image.Go, "...") {
		return Built{}, r.failed("go must name one main package, such as ./cmd/app")
	}
	if _, err := exec.LookPath("go"); err != nil && r.Sandbox.Image() == "" {
		return Built{}, fmt.Errorf("install Go: %w", err)
	}
	// The last binary stays, so that go build can see that it is up to date and skip the linker.
	outbox := c.path(".go", r.Sandbox.Project(), string(r.Sandbox.Isolation()), r.Image.Go)
	if err := errors.Join(os.MkdirAll(outbox, 0o700), touch(outbox)); err != nil {
		return Built{}, err
	}
	lock, err := filelock.Acquire(ctx, filepath.Join(outbox, "lock"))
	if err != nil {
		return Built{}, err
	}
	defer func() { _ = lock.Close() }()

	dir, pkg := moduleOf(r)
	err = r.run(ctx, r.Sandbox, "go build", sandbox.Command{
		Script: goBuild, Args: []string{pkg}, Checkout: r.Checkout, Dir: dir, CompilerOnly: true,
		Outbox: outbox, Outputs: map[string]string{"SHAKEDOWN_BINARY": "binary"},
		// The machine's own GOFLAGS would make digests differ, and cgo would run the candidate's flags.
		Env: []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + r.Arch, "GOFLAGS=-modcacherw", "GOAMD64=", "GOARM64=", "GOEXPERIMENT="},
	})
	if err != nil {
		return Built{}, err
	}
	file, err := openBuildOutput(filepath.Join(outbox, "binary"))
	if err != nil {
		return Built{}, err
	}
	defer func() { _ = file.Close() }()
	binary, err := contentOf(file)
	if err != nil {
		return Built{}, err
	}
	if _, err := elf.NewFile(binary); err != nil {
		return Built{}, r.failed("go names a package that is not main")
	}
	name := path.Base(r.Image.Go)
	if strings.HasPrefix(name, ".") {
		name = "main"
	}
	info, err := buildinfo.Read(binary)
	if err != nil {
		return Built{}, err
	}
	built, err := c.storeBinary(ctx, "/app/"+name, binary)
	built.Origin = originOf(info)
	return built, err
}

// originOf reports whether the main package came from the commit. Go gives a local module the version "(devel)".
func originOf(info *buildinfo.BuildInfo) evidence.Origin {
	if cmp.Or(info.Main.Replace, &info.Main).Version == "(devel)" {
		return evidence.Built
	}
	return evidence.Pulled
}

// moduleOf finds where to build a package from, since a repository may hold a module for each service.
func moduleOf(r Request) (dir, pkg string) {
	target := filepath.Join(r.Dir, r.Image.Go)
	if !strings.HasPrefix(r.Image.Go, ".") || !filepath.IsLocal(target) {
		return r.Dir, r.Image.Go
	}
	for dir = target; dir != "."; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(r.Checkout, dir, "go.mod")); err == nil {
			return dir, "." + strings.TrimPrefix(target, dir)
		}
	}
	return r.Dir, r.Image.Go
}
