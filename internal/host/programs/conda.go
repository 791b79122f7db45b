package programs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// fromConda is a conda-forge package at an exact version.
func fromConda(name, version, install string) source {
	fetch := func(ctx context.Context, cache, dir string) error {
		cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet",
			"--root-prefix", filepath.Join(cache, "micromamba"), "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", name+"=="+version)
		// Otherwise micromamba lists the directory among the user's own environments.
		cmd.Env = append(os.Environ(), "MAMBA_REGISTER_ENVS=false")
		_, err := output(cmd)
		return err
	}
	return source{label: name + " " + version + " from conda-forge", dir: name + "-" + version, fetch: fetch, fetcher: "micromamba", install: install}
}
