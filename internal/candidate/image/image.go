// Package image builds each of a project's `images` into a content-addressed tarball that a cluster can import.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

const defaultTimeout = 30 * time.Minute

// A Request asks for one image.
type Request struct {
	// Repository is the name by which the manifests know the image.
	Repository string
	Image      scenarios.Image
	// Checkout is a throwaway copy of the commit, and Dir is the project's root relative to it. Pulling a ref needs
	// neither of them, nor a Sandbox.
	Checkout, Dir string
	Sandbox       *sandbox.Sandbox
	// Sources says where published images come from.
	Sources home.Images
	// Arch is the node's GOARCH. It defaults to this machine's.
	Arch string
	// Log receives the build's output, which goes nowhere else.
	Log io.Writer
	// Holder, if set, is a file. For as long as it exists, the image stays in the cache.
	Holder string
	// Timeout defaults to 30 minutes.
	Timeout time.Duration
}

// Built is an image in the cache.
type Built struct {
	manifest.Image
	Repository string `json:"repository"`
	// Digest is that of the manifest: the registry's for a ref, and otherwise the one in the tarball.
	Digest string `json:"digest"`
	// Origin depends on the request, so it is not cached.
	Origin evidence.Origin `json:"origin,omitempty"`
}

// Evidence is what a run records of the image.
func (b Built) Evidence() evidence.Image {
	return evidence.Image{Repository: b.Repository, Digest: b.Digest, ID: b.ID, Origin: b.Origin}
}

// Build makes the image, or finds it in the cache. Its error is a build_failed finding when the
// candidate is at fault, and a plain one when the machine or a registry is.
func Build(ctx context.Context, r Request) (Built, error) {
	r.Arch, r.Timeout = cmp.Or(r.Arch, runtime.GOARCH), cmp.Or(r.Timeout, defaultTimeout)
	if r.Log == nil {
		r.Log = io.Discard
	}
	c, err := openCache(r.Repository, r.Arch)
	if err != nil {
		return Built{}, err
	}
	built, err := r.build(ctx, c)
	if err == nil && r.Holder != "" {
		err = hold(built.Tarball, r.Holder)
	}
	if flaw, ok := errors.AsType[malformed](err); ok {
		// The reason may quote the archive, so it stays out of the finding.
		_, _ = fmt.Fprintf(r.Log, "shakedown: image %s: %v\n", r.Repository, flaw)
		return Built{}, r.failed("the result is not one sound image for linux/%s", r.Arch)
	}
	if _, known := verdict.AsFinding(err); known {
		return Built{}, err
	} else if err != nil {
		return Built{}, fmt.Errorf("build image %s: %w", r.Repository, err)
	}
	if r.Image.Ref != "" {
		built.Origin = cmp.Or(built.Origin, evidence.Pulled)
	}
	// A Go build has already set its own origin.
	built.Origin = cmp.Or(built.Origin, evidence.Built)
	return built, nil
}

// Published gets an image that the harness itself needs. Nothing that goes wrong is the candidate's fault.
func Published(ctx context.Context, reference, arch string, sources home.Images, log io.Writer) (Built, error) {
	repository, err := manifest.Repository(reference)
	if err != nil {
		return Built{}, err
	}
	built, err := Build(ctx, Request{Repository: repository, Image: scenarios.Image{Ref: reference}, Arch: arch, Sources: sources, Log: log})
	if finding, known := verdict.AsFinding(err); known {
		finding.Code = verdict.ImageUnavailable
		return Built{}, finding
	}
	return built, err
}

// build makes the image in the one way that its settings name.
func (r Request) build(ctx context.Context, c cache) (Built, error) {
	chosen := slices.DeleteFunc([]string{r.Image.Go, r.Image.Command, r.Image.Dockerfile, r.Image.Ref}, func(setting string) bool { return setting == "" })
	switch {
	case len(chosen) != 1:
		return Built{}, r.failed("give exactly one of go, command, dockerfile and ref")
	case r.Image.Ref != "":
		return pull(ctx, r, c)
	case r.Image.Dockerfile != "":
		return buildDockerfile(ctx, r, c)
	case r.Sandbox == nil:
		return Built{}, errors.New("it needs a sandbox")
	case r.Image.Go != "":
		return buildGo(ctx, r, c)
	}
	return buildCommand(ctx, r, c)
}

func (r Request) failed(format string, args ...any) error {
	finding := verdict.Found(verdict.BuildFailed, format, args...)
	finding.Check = r.Repository
	return finding
}

// run runs one step of a build, and turns its failure into a finding.
func (r Request) run(ctx context.Context, in *sandbox.Sandbox, step string, c sandbox.Command) error {
	c.Timeout, c.Output = r.Timeout, r.Log
	result, err := in.Run(ctx, c)
	switch {
	case err != nil:
		return err
	case result.TimedOut:
		return r.failed("%s did not finish within %s", step, r.Timeout)
	case !result.OK():
		return r.failed("%s exited with %d", step, result.ExitCode)
	}
	return nil
}

// malformed is the error for build output that is not a valid image for the node.
type malformed struct{ error }

func malformedf(format string, args ...any) error { return malformed{fmt.Errorf(format, args...)} }
