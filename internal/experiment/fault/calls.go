package fault

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// onCalls meets single HTTP calls, callbacks or lookups. They differ only in what the rig does to each.
type onCalls struct {
	inProxy
	// noun is what the kind meets, and hint the usual reason why it meets none.
	noun, hint string
}

func (k onCalls) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	link, err := k.ask(ctx, env, p, rig.Read)
	if err = cmp.Or(err, inForce(link.State)); err != nil {
		return evidence.Proof{}, err
	}
	if link.Calls == 0 {
		return evidence.Proof{}, notYet("the fault is on %s, but has met no matching %s%s", p.Spec.Place(), k.noun, k.hint)
	}
	return evidence.Proof{Summary: fmt.Sprintf("the fault has acted on %s: calls met %d", p.Spec.Place(), link.Calls), Facts: k.facts(p, link)}, nil
}

func (k onCalls) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	link, err := k.ask(ctx, env, p, rig.Restore)
	if err != nil {
		return evidence.Proof{}, err
	} else if !link.State.Ended() {
		return evidence.Proof{}, notYet("the fault is still on %s", p.Spec.Place())
	}
	facts := k.facts(p, link)
	if p.Spec.Times > 0 {
		facts["unused_times"] = field.Int(p.Spec.Times - link.Calls)
		if link.StillDelaying {
			facts["still_delaying"] = field.Bool(true)
		}
	}
	return evidence.Proof{Summary: fmt.Sprintf("the fault is gone from %s: calls met %d", p.Spec.Place(), link.Calls), Facts: facts}, lapse(link.State)
}

func (onCalls) facts(p Plan, link rig.LinkFault) field.Set {
	return field.Set{"rig": field.String(p.Rig), "calls": field.Int(link.Calls), "exchanges": field.Int(int(link.Exchanges))}
}
