package fault

import (
	"cmp"
	"context"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// inProxy is the common part of the kinds that the rig's proxy holds.
type inProxy struct{}

func (inProxy) afterRig() string { return "its successor has found nothing of the fault left" }

func (k inProxy) plan(ctx context.Context, env Env, p *Plan, _ Choice) (err error) {
	if p.Links, err = env.Candidate.Links(p.Spec.LinksIn(env.Candidate.Project), env.Objects); err != nil {
		return verdict.Found(verdict.TargetNotFound, "%s: %v", p.Spec.Place(), err)
	}
	if p.Spec.Target.Name != "" {
		p.Links = []network.Link{{From: []string{p.Spec.Target.String()}}}
	}
	return k.revalidate(ctx, env, *p)
}

func (inProxy) ask(ctx context.Context, env Env, p Plan, verb rig.Verb) (rig.LinkFault, error) {
	if err := p.checkRig(env); err != nil {
		return rig.LinkFault{}, err
	}
	request := rig.LinkRequest{Verb: verb, ID: p.ID, Links: p.Links, Toxic: toxicOf(p), Down: p.Spec.Down, HeldOnly: p.Spec.HeldOnly, Lease: env.Lease}
	if p.Spec.Kind.Traits().Scope == scenarios.OnCalls {
		request.Calls = &p.Spec
	}
	return env.Rig.Link(ctx, request)
}

func (k inProxy) revalidate(ctx context.Context, env Env, p Plan) error {
	_, err := k.ask(ctx, env, p, rig.Read)
	return err
}

func (k inProxy) inject(ctx context.Context, env Env, p Plan) error {
	link, err := k.ask(ctx, env, p, rig.Inject)
	return cmp.Or(err, inForce(link.State))
}

func (k inProxy) renew(ctx context.Context, env Env, p Plan) error {
	link, err := k.ask(ctx, env, p, rig.Renew)
	return cmp.Or(err, lapse(link.State))
}
