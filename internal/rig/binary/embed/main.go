// Command embed prepares the rig for a build with the tag embedrig. Run it from the module's root. Its
// arguments are architectures, by default this machine's.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/rig/binary"
)

const dir = "internal/rig/binary/embedded"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(arches []string) error {
	if _, err := os.Stat(filepath.Dir(dir)); err != nil {
		return fmt.Errorf("run this from the module's root: %w", err)
	}
	if len(arches) == 0 {
		arches = []string{runtime.GOARCH}
	}
	// A rig for another architecture may be from older source.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, arch := range arches {
		for _, p := range []binary.Program{binary.Helper, binary.Server} {
			program, err := binary.Binary(context.Background(), p, arch)
			if err != nil {
				return err
			}
			if err := disk.Write(filepath.Join(dir, p.File(arch)), program); err != nil {
				return err
			}
		}
	}
	return nil
}
