package live

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Deploy makes the namespace and installs the candidate, unless that has been done.
func (n *Namespace) Deploy(ctx context.Context) (verdict.Findings, error) {
	if n.store.read().Deployed {
		return nil, nil
	}
	select {
	case n.config.Turns <- struct{}{}:
		defer func() { <-n.config.Turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if n.store.read().Ref.UID == "" {
		if err := n.create(ctx); err != nil {
			return nil, err
		}
	}
	if err := n.watch(ctx); err != nil {
		return nil, err
	}
	defer n.rigHealth.Watch()()
	deployment := n.config.Deployment
	deployment.Rig = n.rig
	if findings, err := n.kube.Deploy(ctx, deployment); err != nil || len(findings) > 0 {
		return findings, err
	}
	return nil, n.store.change(func(s *state) { s.Deployed = true })
}

// create makes the namespace, and pins the instance of the rig that will watch it.
func (n *Namespace) create(ctx context.Context) error {
	ref, err := n.config.Client.Create(ctx, n.config.Namespace, n.config.Owner, n.config.PodSecurity)
	if err != nil {
		return err
	}
	if ref.ClusterUID != n.config.ClusterUID {
		return verdict.Found(verdict.TargetChanged, "the kubeconfig leads to another cluster")
	}
	instance, err := n.config.Client.AwaitRig(ctx)
	if err != nil {
		return err
	}
	return n.store.change(func(s *state) { s.Ref, s.Instance = ref, instance })
}

// Preflight pins the cluster, the namespace, the pods, their images, the rig and the contract.
func (n *Namespace) Preflight(ctx context.Context) (evidence.Identity, error) {
	if err := n.watch(ctx); err != nil {
		return evidence.Identity{}, err
	}
	identity, err := n.kube.Preflight(ctx, n.config.Deployment)
	if err != nil {
		return identity, err
	}
	watched, err := n.rig.Activity(ctx, 0)
	if err != nil {
		return identity, err
	}
	for _, workload := range identity.Workloads {
		for _, pod := range workload.Pods {
			if _, isWatched := watched[pod.UID]; !isWatched {
				return identity, verdict.Found(verdict.ClusterUnhealthy, "the node started pod %s without the rig, so it is neither fenced nor observed", pod.Name)
			}
		}
	}
	identity.Contract, identity.Rig = n.config.Contract, n.store.read().Instance
	return identity, n.connect(ctx)
}

// Copies is how many such deployments the cluster has room for. Call it after Deploy.
func (n *Namespace) Copies(ctx context.Context) (int, error) { return n.kube.Copies(ctx) }

// Outages lists the times since origin in which a part of the cluster, the rig, or the tunnel that Expose opened did
// not answer. It checks once more to cover the present, which takes a few seconds if a part is down.
func (n *Namespace) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	if n.kube == nil {
		return n.config.Client.Outages(ctx, origin)
	}
	outages := append(n.kube.Outages(ctx, origin), n.rigHealth.Outages(ctx, origin)...)
	if n.tunnel != nil {
		outages = append(outages, n.tunnel.outages(ctx, origin)...)
	}
	return outages
}

// Teardown asks for the namespace's deletion.
func (n *Namespace) Teardown(ctx context.Context) error {
	return n.config.Client.Delete(ctx, n.store.read().Ref)
}
