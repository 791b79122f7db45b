package programs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// conda is a conda-forge package at an exact version.
type conda struct{ name, version string }

func (c conda) String() string { return c.name + " " + c.version + " from conda-forge" }
func (c conda) dir() string    { return c.name + "-" + c.version }
func (conda) fetcher() string  { return "micromamba" }

func (c conda) fetch(ctx context.Context, cache, dir string) error {
	cmd := exec.CommandContext(ctx, c.fetcher(), "create", "--yes", "--quiet",
		"--root-prefix", filepath.Join(cache, "micromamba"), "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", c.name+"=="+c.version)
	// Otherwise micromamba lists the directory among the user's own environments.
	cmd.Env = append(os.Environ(), "MAMBA_REGISTER_ENVS=false")
	_, err := output(cmd)
	return err
}
