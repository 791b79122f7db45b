package live

import (
	"context"
	"net"
	"strings"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

// Deploy makes the namespace and installs the candidate and the rig, unless that has been done.
func (l *Namespace) Deploy(ctx context.Context) (verdict.Findings, error) {
	if l.read().Deployed {
		return nil, nil
	}
	select {
	case l.config.Turns <- struct{}{}:
		defer func() { <-l.config.Turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.read().Ref.UID == "" {
		ref, err := l.config.Client.Create(ctx, l.config.Namespace, l.config.Owner, l.config.PodSecurity)
		if err != nil {
			return nil, err
		}
		if ref.ClusterUID != l.config.ClusterUID {
			return nil, verdict.Found(verdict.TargetChanged, "the kubeconfig leads to another cluster")
		}
		if err := l.change(func(s *state) { s.Ref = ref }); err != nil {
			return nil, err
		}
	}
	if err := l.enter(ctx); err != nil {
		return nil, err
	}
	if findings, err := l.namespace.Deploy(ctx, l.deployment()); err != nil || len(findings) > 0 {
		return findings, err
	}
	return nil, l.change(func(s *state) { s.Deployed = true })
}

// Preflight pins the cluster, the namespace, the pods, their images, the rig and the contract.
func (l *Namespace) Preflight(ctx context.Context) (evidence.Identity, error) {
	if err := l.enter(ctx); err != nil {
		return evidence.Identity{}, err
	}
	identity, err := l.namespace.Preflight(ctx, l.deployment())
	if err != nil {
		return identity, err
	}
	if l.read().Instance == "" {
		instance, err := rig.Identify(ctx, l.dialRig, l.read().Token)
		if err != nil {
			return identity, err
		}
		if err := l.change(func(s *state) { s.Instance = instance }); err != nil {
			return identity, err
		}
	}
	identity.Contract, identity.Rig = l.config.Contract, l.read().Instance
	return identity, l.connect(ctx)
}

// Copies is how many such deployments the cluster has room for. It follows Deploy.
func (l *Namespace) Copies(ctx context.Context) (int, error) { return l.namespace.Copies(ctx) }

// Warnings counts Kubernetes warning events by reason.
func (l *Namespace) Warnings(ctx context.Context) (map[string]int, error) {
	if err := l.enter(ctx); err != nil {
		return nil, err
	}
	return l.namespace.Warnings(ctx)
}

// Diagnose returns warning messages and the ends of the pods' logs, scrubbed of known secrets. They are
// the application's own words, so they stay on this machine.
func (l *Namespace) Diagnose(ctx context.Context) (string, error) {
	if err := l.enter(ctx); err != nil {
		return "", err
	}
	if err := l.learnSecrets(ctx); err != nil {
		return "", err
	}
	var text strings.Builder
	err := l.namespace.Diagnose(ctx, &text)
	return l.Secrets().Scrub(text.String()), err
}

// Teardown asks for the namespace's deletion.
func (l *Namespace) Teardown(ctx context.Context) error { return l.config.Client.Delete(ctx, l.read().Ref) }

func (l *Namespace) dialRig(ctx context.Context) (net.Conn, error) {
	return l.namespace.Dial(ctx, manifest.RigName, rig.ControlPort)
}

func (l *Namespace) deployment() kube.Deployment {
	d := l.config.Deployment
	d.RigToken = l.read().Token
	return d
}
