package fault

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// partition has the kernel drop the packets between one pod and some others.
type partition struct{}

func (partition) afterRig() string { return "the kernel ends the partition with its lease" }

func (k partition) plan(ctx context.Context, env Env, p *Plan, choice Choice) error {
	if _, err := choose(env, p, choice.Pod); err != nil {
		return err
	}
	return k.revalidate(ctx, env, *p)
}

func (partition) revalidate(ctx context.Context, env Env, p Plan) error {
	_, err := p.Victim.present(ctx, env)
	return err
}

func (partition) request(env Env, p Plan, verb rig.Verb) rig.PartitionRequest {
	request := rig.PartitionRequest{
		Verb: verb, ID: p.ID, Victim: p.Victim.PodUID, Lease: env.Lease,
		Inbound: p.Spec.Direction != scenarios.Outbound, Outbound: p.Spec.Direction != scenarios.Inbound,
	}
	if slices.Contains(p.Spec.From, scenarios.Peers) {
		request.From = []string{p.Spec.Target.String()}
	} else if !slices.Contains(p.Spec.From, scenarios.Everyone) {
		request.From = p.Spec.From
	}
	return request
}

func (k partition) ask(ctx context.Context, env Env, p Plan, verb rig.Verb) (rig.Partition, error) {
	if err := p.checkRig(env); err != nil {
		return rig.Partition{}, err
	}
	return env.Rig.Partition(ctx, k.request(env, p, verb))
}

func (k partition) inject(ctx context.Context, env Env, p Plan) error {
	if err := k.revalidate(ctx, env, p); err != nil {
		return err
	}
	report, err := k.ask(ctx, env, p, rig.Inject)
	return cmp.Or(err, inForce(report.State))
}

func (k partition) renew(ctx context.Context, env Env, p Plan) error {
	report, err := k.ask(ctx, env, p, rig.Renew)
	if err == nil && !p.MayBeReplaced {
		err = k.revalidate(ctx, env, p)
	}
	return cmp.Or(err, lapse(report.State))
}

func (k partition) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	report, err := k.ask(ctx, env, p, rig.Read)
	switch asked := k.request(env, p, rig.Read); {
	case cmp.Or(err, inForce(report.State)) != nil:
		return evidence.Proof{}, cmp.Or(err, inForce(report.State))
	case asked.Inbound && report.DeliveredIn > 0, asked.Outbound && report.DeliveredOut > 0:
		return evidence.Proof{}, notYet("packets still cross the partition of pod %s", p.Victim.Pod)
	case report.Dropped == 0:
		return evidence.Proof{}, notYet("pod %s is cut off, but no packet of the application's has tried to cross", p.Victim.Pod)
	}
	summary := fmt.Sprintf("pod %s is cut off: packets dropped %d, and none of the rig's own crossed", p.Victim.Pod, report.Dropped)
	return evidence.Proof{Summary: summary, Facts: k.facts(p, report)}, nil
}

func (k partition) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	report, err := k.ask(ctx, env, p, rig.Restore)
	if err == nil {
		err = k.revalidate(ctx, env, p)
	}
	proof := evidence.Proof{Summary: fmt.Sprintf("packets reach pod %s and leave it again", p.Victim.Pod), Facts: k.facts(p, report)}
	switch crossed := min(report.DeliveredIn, report.DeliveredOut) == report.Others; {
	case p.wentWithItsPod(err):
		proof.Summary = fmt.Sprintf("another fault has taken pod %s away", p.Victim.Pod)
	case err != nil:
		return evidence.Proof{}, err
	case !crossed && env.undoneIsEnough:
		proof.Summary = fmt.Sprintf("the partition of pod %s is undone, and other faults remain", p.Victim.Pod)
	case !crossed:
		return evidence.Proof{}, notYet("some packets still do not reach or leave pod %s", p.Victim.Pod)
	}
	return proof, lapse(report.State)
}

func (partition) facts(p Plan, report rig.Partition) field.Set {
	return p.Victim.facts().With("", field.Set{
		"packets_dropped": field.Int(report.Dropped), "other_pods": field.Int(report.Others),
		"delivered_in": field.Int(report.DeliveredIn), "delivered_out": field.Int(report.DeliveredOut),
	})
}
