package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/evidence"
	"github.com/shakedown/shakedown/internal/git"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/lab"
	"github.com/shakedown/shakedown/internal/manifest"
	"github.com/shakedown/shakedown/internal/project"
	"github.com/shakedown/shakedown/internal/qualification"
	"github.com/shakedown/shakedown/internal/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// staging stands for the namespace of the deploy and e2e stages. No scenario can have its name.
func (r *Run) staging() qualification.Experiment {
	return qualification.Experiment{Run: r.Run, Scenario: "stage.e2e"}
}

// Deploy installs the candidate for the first time, and checks that its pods run exactly the images that were built.
func (r *Run) Deploy(ctx context.Context) (qualification.Check, error) {
	return r.staged(ctx, evidence.Deploy, func() (check qualification.Check, err error) {
		l, err := r.lab(ctx, r.staging())
		if err != nil {
			return check, err
		}
		defer l.Close()
		if check.Findings, err = l.Deploy(ctx); err == nil && len(check.Findings) == 0 {
			_, err = l.Preflight(ctx)
		}
		if len(check.Findings) > 0 || err != nil {
			return check, err
		}
		check.Copies, err = l.Copies(ctx)
		return check, err
	})
}

// staged is once for a stage in the staging namespace. The pods' logs are fetched only when a red
// outcome is safe on disk, since that takes long enough to be interrupted.
func (r *Run) staged(ctx context.Context, stage evidence.StageName, work func() (qualification.Check, error)) (qualification.Check, error) {
	check, err := r.once(ctx, stage, work)
	if len(check.Findings) > 0 {
		if l, err := r.lab(ctx, r.staging()); err == nil {
			defer l.Close()
			r.diagnose(ctx, string(evidence.Deploy), l)
		}
	}
	return check, err
}

// roomToSpare is twice what deploying ahead takes, since the estimate leaves out Jobs and init containers.
const roomToSpare = 4

// DeployAhead readies an experiment's namespace beside the deploy and e2e stages, where it cannot
// disturb them. It judges nothing: the experiment's own deploy finishes what is left, and reports it.
func (r *Run) DeployAhead(ctx context.Context, e qualification.Experiment) error {
	loaded, err := r.project(ctx)
	if err != nil || len(loaded.Project.Egress) > 0 { // two copies would share the outside host
		return err
	}
	g, err := need[ground](r, groundFile)
	if err != nil {
		return err
	}
	client, err := r.connect(g)
	if err != nil {
		return err
	}
	objects, err := loaded.Variant(variants(scenarioNamed(loaded, e.Scenario), e.Control)...)
	if err != nil {
		return err
	}
	if room, err := client.Room(ctx, objects); err != nil || room < roomToSpare {
		return err
	}
	l, err := r.lab(ctx, e)
	if err != nil {
		return err
	}
	defer l.Close()
	_, err = l.Deploy(ctx)
	return err
}

// Undeploy frees the deploy stage's namespace for the experiments.
func (r *Run) Undeploy(ctx context.Context) error {
	l, err := r.lab(ctx, r.staging())
	if err != nil {
		return err
	}
	defer l.Close()
	return l.Teardown(ctx)
}

func (r *Run) lab(ctx context.Context, e qualification.Experiment) (*lab.Lab, error) {
	loaded, err := r.project(ctx)
	if err != nil {
		return nil, err
	}
	g, err := need[ground](r, groundFile)
	if err != nil {
		return nil, err
	}
	client, err := r.connect(g)
	if err != nil {
		return nil, err
	}
	deployment, err := r.deployment(loaded, e)
	if err != nil {
		return nil, err
	}
	deployment.Plan.Egress = g.Egress
	return lab.Open(lab.Config{
		State: r.path("work", "labs", e.Name()+".json"), Client: client, ClusterUID: g.Cluster.UID,
		Namespace: e.Namespace(), Owner: r.owner(), PodSecurity: g.Cluster.PodSecurity,
		Deployment: deployment, Scenario: scenarioNamed(loaded, e.Scenario), Known: r.machine.Secrets(),
		Contract: r.Request.Contract, CheckContract: r.checkContract, Turns: r.machine.deploying,
	})
}

func (r *Run) deployment(loaded *project.Loaded, e qualification.Experiment) (d kube.Deployment, err error) {
	b, err := need[built](r, builtFile)
	if err != nil {
		return d, err
	}
	settings, err := r.machine.Home.Settings()
	if err != nil {
		return d, err
	}
	if d.OperatorSecrets, err = operatorSecrets(loaded.Project, settings); err != nil {
		return d, err
	}
	if d.Objects, err = loaded.Variant(variants(scenarioNamed(loaded, e.Scenario), e.Control)...); err != nil {
		return d, err
	}
	log := e.Name()
	if e == r.staging() {
		log = string(evidence.Deploy)
	}
	d.Log = r.messages(log)
	d.Plan = manifest.Plan{Project: loaded.Project, Images: map[string]cluster.Image{}, Rigged: rigged(loaded), Victims: victims(loaded), RigImage: b.Rig.Image}
	for key, image := range b.Images {
		d.Plan.Images[key] = image.Image
	}
	return d, nil
}

func scenarioNamed(loaded *project.Loaded, name string) scenarios.Scenario {
	if i := slices.IndexFunc(loaded.Scenarios, func(s scenarios.Scenario) bool { return s.Name == name }); i >= 0 {
		return loaded.Scenarios[i]
	}
	return scenarios.Scenario{}
}

func (r *Run) checkContract(ctx context.Context) error {
	dirty, err := git.Dirty(ctx, r.source())
	if dirty {
		return verdict.Found(verdict.TargetChanged, "the checkout that holds the contract changed after preflight")
	}
	return err
}

// diagnose keeps the pods' last words for `shakedown logs`.
func (r *Run) diagnose(ctx context.Context, name string, source interface {
	Diagnose(context.Context) (string, error)
}) {
	text, err := source.Diagnose(ctx)
	if err != nil {
		text += fmt.Sprintf("the pods' logs could not be read: %v", err)
	}
	r.Log(name, text)
}
