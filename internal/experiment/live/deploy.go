package live

import (
	"context"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

// Deploy makes the namespace and installs the candidate and the rig, unless that has been done.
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
		ref, err := n.config.Client.Create(ctx, n.config.Namespace, n.config.Owner, n.config.PodSecurity)
		if err != nil {
			return nil, err
		}
		if ref.ClusterUID != n.config.ClusterUID {
			return nil, verdict.Found(verdict.TargetChanged, "the kubeconfig leads to another cluster")
		}
		if err := n.store.change(func(s *state) { s.Ref = ref }); err != nil {
			return nil, err
		}
	}
	if err := n.watch(ctx); err != nil {
		return nil, err
	}
	if findings, err := n.kube.Deploy(ctx, n.config.Deployment); err != nil || len(findings) > 0 {
		return findings, err
	}
	return nil, n.store.change(func(s *state) { s.Deployed = true })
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
	if n.store.read().Instance == "" {
		instance, err := rig.Identify(ctx, n.dialRig, n.config.Token)
		if err != nil {
			return identity, err
		}
		if err := n.store.change(func(s *state) { s.Instance = instance }); err != nil {
			return identity, err
		}
	}
	identity.Contract, identity.Rig = n.config.Contract, n.store.read().Instance
	return identity, n.connect(ctx)
}

// Copies is how many such deployments the cluster has room for. Call it after Deploy.
func (n *Namespace) Copies(ctx context.Context) (int, error) { return n.kube.Copies(ctx) }

// Outages lists the times since origin in which a part of the cluster, or the tunnel that Expose opened, did
// not answer. It checks once more to cover the present, which takes a few seconds if a part is down.
func (n *Namespace) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	ofCluster := n.config.Client.Outages
	if n.kube != nil {
		ofCluster = n.kube.Outages
	}
	outages := ofCluster(ctx, origin)
	if n.tunnel != nil {
		outages = append(outages, n.tunnel.outages(ctx, origin)...)
	}
	return outages
}

// Warnings counts Kubernetes warning events by reason.
func (n *Namespace) Warnings(ctx context.Context) (map[string]int, error) {
	if err := n.watch(ctx); err != nil {
		return nil, err
	}
	return n.kube.Warnings(ctx)
}

// Diagnose returns warning messages and the ends of the pods' logs, scrubbed of known secrets. The
// application wrote them, so they stay on this machine.
func (n *Namespace) Diagnose(ctx context.Context) (string, error) {
	if err := n.watch(ctx); err != nil {
		return "", err
	}
	if err := n.readSecrets(ctx); err != nil {
		return "", err
	}
	var text strings.Builder
	err := n.kube.Diagnose(ctx, &text)
	return n.Secrets().Scrub(text.String()), err
}

// Teardown asks for the namespace's deletion.
func (n *Namespace) Teardown(ctx context.Context) error {
	return n.config.Client.Delete(ctx, n.store.read().Ref)
}
