package runner

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// Deploy installs the candidate for the first time, and checks that its pods run exactly the images that were built.
func (r *Run) Deploy(ctx context.Context) (api.StageResult, error) {
	return r.runStageOnce(ctx, evidence.Deploy, func(l *live.Namespace) (check api.StageResult, err error) {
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

// roomToSpare is twice what deploying ahead takes, since the estimate leaves out Jobs and init containers.
const roomToSpare = 4

// DeployAhead readies an experiment's namespace beside the deploy and e2e stages, where it cannot
// disturb them. It judges nothing: the experiment's own deploy finishes what is left, and reports it.
func (r *Run) DeployAhead(ctx context.Context, e api.ExperimentID) error {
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
	l, err := r.namespace(ctx, e)
	if err != nil {
		return err
	}
	defer l.Close()
	_, err = l.Deploy(ctx)
	return err
}

// Undeploy frees the deploy stage's namespace for the experiments.
func (r *Run) Undeploy(ctx context.Context) error {
	l, err := r.namespace(ctx, r.staging())
	if err != nil {
		return err
	}
	defer l.Close()
	return l.Teardown(ctx)
}

func (r *Run) namespace(ctx context.Context, e api.ExperimentID) (*live.Namespace, error) {
	env, err := r.lab(ctx, e)
	if err != nil {
		return nil, err
	}
	return env.Namespace, nil
}

func (r *Run) lab(ctx context.Context, e api.ExperimentID) (*live.Environment, error) {
	loaded, err := r.project(ctx)
	if err != nil {
		return nil, err
	}
	config, g, err := r.labConfig(e)
	if err != nil {
		return nil, err
	}
	if config.Deployment, err = r.deployment(loaded, e); err != nil {
		return nil, err
	}
	config.Deployment.Plan.Egress = g.Egress
	return live.Open(config, scenarioNamed(loaded, e.Scenario))
}

// labConfig is the part that needs no checkout, which is all that a rollback needs.
func (r *Run) labConfig(e api.ExperimentID) (live.Config, ground, error) {
	g, err := need[ground](r, groundFile)
	if err != nil {
		return live.Config{}, g, err
	}
	client, err := r.connect(g)
	if err != nil {
		return live.Config{}, g, err
	}
	token, err := r.rigToken(e)
	return live.Config{
		State: r.Path("work", "labs", e.Name()+".json"), Client: client, ClusterUID: g.Identity.UID, Token: token,
		Namespace: e.Namespace(), Owner: r.owner(), PodSecurity: g.Identity.PodSecurity, Known: r.machine.Secrets(),
		Contract: r.Request.Contract, CheckContract: r.checkContract, Turns: r.machine.deploying,
	}, g, err
}

// rigToken is derived and not drawn, so that whoever can open the journal can also steer the rig to undo its fault.
func (r *Run) rigToken(e api.ExperimentID) (string, error) {
	key, err := r.machine.Home.JournalKey()
	if err != nil {
		return "", err
	}
	token, err := hkdf.Key(sha256.New, key, nil, "rig token of "+r.Run+"/"+e.Name(), sha256.Size)
	return hex.EncodeToString(token), err
}

func (r *Run) deployment(loaded *project.Loaded, e api.ExperimentID) (d kube.Deployment, err error) {
	b, err := need[built](r, builtFile)
	if err != nil {
		return d, err
	}
	// Only deploying needs the operator's secrets, and it names one that is missing. A rollback must go on without.
	settings, _ := r.machine.Home.Settings()
	d.OperatorSecrets, _ = operatorSecrets(loaded.Project, settings)
	if d.Objects, err = loaded.Variant(variants(scenarioNamed(loaded, e.Scenario), e.Control)...); err != nil {
		return d, err
	}
	log := e.Name()
	if e == r.staging() {
		log = string(evidence.Deploy)
	}
	d.Log = r.Log(log)
	d.Plan = manifest.Instrumentation{Project: loaded.Project, Images: map[string]cluster.Image{}, Rigged: rigged(loaded), Victims: victims(loaded), RigImage: b.Rig.Image}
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
	// Logs come from the kubelet, and the API server would wait for a stalled one for ever.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	text, err := source.Diagnose(ctx)
	if err != nil {
		text += fmt.Sprintf("the pods' logs could not be read: %v", err)
	}
	r.Log(name).Print(text)
}
