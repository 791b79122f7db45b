package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
)

func buildDockerfile(ctx context.Context, r Request, c cache) (Built, error) {
	tag := reference(r.Repository, "build-"+rand.Text())
	args, err := r.dockerArgs(tag)
	if err != nil {
		return Built{}, err
	}
	if err := pingEngine(ctx); err != nil {
		return Built{}, err
	}
	work, remove, err := c.workspace()
	if err != nil {
		return Built{}, err
	}
	defer remove()
	if args, err = r.withOwnBases(ctx, args, work); err != nil {
		return Built{}, err
	}
	// The docker client needs the engine's socket and the user's credentials, so it is not sandboxed. The candidate's
	// build steps run in the engine.
	unconfined, err := sandbox.New(ctx, sandbox.Config{Project: "docker", Isolation: sandbox.None})
	if err != nil {
		return Built{}, err
	}
	last, _ := docker(ctx, "image", "inspect", "--format", "{{.Id}}", r.lastBuild())
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		_, _ = docker(cleanup, "image", "rm", "--no-prune", tag)
		// A changed image has taken the tag from the last one, which would stay in the engine for ever.
		if tags, _ := docker(cleanup, "image", "inspect", "--format", "{{len .RepoTags}}", last); tags == "0" {
			_, _ = docker(cleanup, "image", "rm", last)
		}
	}()
	// Attestations hold timestamps, which would give every build a different digest.
	env := append(os.Environ(), "BUILDX_NO_DEFAULT_ATTESTATIONS=1", "BUILDKIT_PROGRESS=plain", "BUILDX_GIT_INFO=0")
	if err := r.run(ctx, unconfined, "docker build", sandbox.Command{Args: args, Checkout: c.dir, Env: env}); err != nil {
		return Built{}, cmp.Or(pingEngine(ctx), r.checkBases(ctx), err)
	}

	id, err := docker(ctx, "image", "inspect", "--format", "{{.Id}}", tag)
	if err != nil {
		return Built{}, err
	}
	if built, ok := c.find("docker", id); ok {
		return built, nil
	}
	saved := filepath.Join(work, "image.tar")
	if _, err := docker(ctx, "image", "save", "--output", saved, tag); err != nil {
		return Built{}, err
	}
	built, err := c.storeArchive(ctx, saved)
	if err != nil {
		return Built{}, err
	}
	return built, c.record(built, "docker", id)
}

func (r Request) lastBuild() string { return reference(r.Repository, "latest-build") }

func (r Request) dockerArgs(tag string) ([]string, error) {
	dockerfile, err := r.inCheckout("dockerfile", r.Image.Dockerfile)
	if err != nil {
		return nil, err
	}
	context, err := r.inCheckout("context", r.Image.Context)
	if err != nil {
		return nil, err
	}
	args := []string{"docker", "build", "--force-rm", "--platform=linux/" + r.Arch, "--file=" + dockerfile}
	// The first tag is unique to this build and is removed afterwards. The second keeps the layers cached for the next.
	args = append(args, "--tag="+tag, "--tag="+r.lastBuild())
	if r.Image.Target != "" {
		args = append(args, "--target="+r.Image.Target)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Image.Args)) {
		// With no "=", docker would take the value from the harness's environment.
		args = append(args, "--build-arg="+name+"="+r.Image.Args[name])
	}
	return append(args, context), nil
}

// inCheckout resolves a path that the docker program will read with the harness's rights.
func (r Request) inCheckout(setting, path string) (string, error) {
	root, err := filepath.Abs(r.Checkout)
	if err != nil {
		return "", err
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(filepath.Join(root, r.Dir, path))
	if err != nil {
		return "", r.failed("its %s does not exist in the commit", setting)
	}
	if relative, err := filepath.Rel(root, resolved); err != nil || !filepath.IsLocal(relative) {
		return "", r.failed("its %s leads out of the checkout", setting)
	}
	return resolved, nil
}

func pingEngine(ctx context.Context) error {
	if _, err := docker(ctx, "version", "--format", "{{.Server.Version}}"); err != nil {
		return fmt.Errorf("a dockerfile needs a Docker engine; start one, or use go or command: %w", err)
	}
	return nil
}

func docker(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %.300s", strings.Join(args[:2], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
