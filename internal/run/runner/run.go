package runner

import (
	"context"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/experiments"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/staging"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Run joins the parts of one attempt at one commit.
type Run struct {
	Files       *store.Run
	Commit      *commit.Commit
	Cluster     *provision.Cluster
	Staging     *staging.Stages
	Experiments *experiments.Set
}

// CreateCluster gives the run a cluster that suits its project.
func (r *Run) CreateCluster(ctx context.Context) error {
	loaded, err := r.Commit.Load(ctx)
	if err != nil {
		return err
	}
	return r.Cluster.Create(ctx, loaded.Project.Egress)
}

// ImportImages loads the rig and the candidate into the cluster.
func (r *Run) ImportImages(ctx context.Context) error {
	built, err := commit.Built(r.Files).Require()
	if err != nil {
		return err
	}
	images := []cluster.Image{built.Rig.Image}
	for _, image := range built.Images {
		images = append(images, image.Image)
	}
	return r.Cluster.Import(ctx, images)
}

// MeasureIsolation uses the rig to find out whether the cluster keeps namespaces apart.
func (r *Run) MeasureIsolation(ctx context.Context) error {
	built, err := commit.Built(r.Files).Require()
	if err != nil {
		return err
	}
	return r.Cluster.MeasureIsolation(ctx, built.Rig.Image)
}
