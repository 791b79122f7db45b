package fault

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// onLink puts one toxic on some links, or takes them down.
type onLink struct{ inProxy }

// toxicOf spells out Toxiproxy's defaults. Its name ends in the fault's tag, so it is never someone else's.
func toxicOf(p Plan) *rig.Toxic {
	spec := p.Spec.Toxic
	if spec == nil {
		return nil
	}
	return &rig.Toxic{
		Name: cmp.Or(spec.Name, spec.Type) + "-" + p.tag(), Type: spec.Type, Stream: cmp.Or(spec.Stream, "downstream"),
		Toxicity: float32(*cmp.Or(spec.Toxicity, new(1.0))), Attributes: spec.Attributes,
	}
}

func (k onLink) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	link, err := k.ask(ctx, env, p, rig.Read)
	if err = cmp.Or(err, inForce(link.State)); err != nil {
		return evidence.Proof{}, err
	}
	name, asked := p.Spec.LinkName(), toxicOf(p)
	proof := evidence.Proof{Facts: k.facts(p, link)}
	switch {
	case asked == nil && link.Exchanges == 0:
		return evidence.Proof{}, notYet("link %s is down, but no exchange was cut and no connection turned away", name)
	case asked == nil:
		proof.Summary = fmt.Sprintf("link %s is down: connections cut %d, turned away %d", name, link.Cut, link.Refused)
	case !slices.ContainsFunc(link.Toxics, func(got rig.Toxic) bool { return readsBack(*asked, got) }):
		return evidence.Proof{}, notYet("the toxic on link %s does not read back as asked", name)
	case link.Hit == 0 && link.Spared > 0:
		return evidence.Proof{}, notYet("the toxic on link %s hit no connection, and its toxicity spared %d; raise the toxicity", name, link.Spared)
	case link.Hit == 0:
		return evidence.Proof{}, notYet("the %s toxic is on link %s, but it has affected no bytes and no close going %s", asked.Type, name, asked.Stream)
	case link.Exchanges == 0:
		return evidence.Proof{}, notYet("the %s toxic on link %s has met only handshakes and keep-alives", asked.Type, name)
	default:
		proof.Summary = fmt.Sprintf("the %s toxic acted %s on link %s: exchanges met %d, connections hit %d, bytes affected %d",
			asked.Type, asked.Stream, name, link.Exchanges, link.Hit, link.Bytes)
	}
	return proof, nil
}

func readsBack(asked, got rig.Toxic) bool {
	for name, value := range asked.Attributes {
		if read, ok := got.Attributes[name]; !ok || read != value {
			return false
		}
	}
	return got.Name == asked.Name && got.Type == asked.Type && got.Stream == asked.Stream && got.Toxicity == asked.Toxicity
}

func (k onLink) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	link, err := k.ask(ctx, env, p, rig.Restore)
	if err != nil {
		return evidence.Proof{}, err
	}
	ours := toxicOf(p)
	if link.Down || ours != nil && slices.ContainsFunc(link.Toxics, func(t rig.Toxic) bool { return t.Name == ours.Name }) {
		return evidence.Proof{}, notYet("the fault is still on link %s", p.Spec.LinkName())
	}
	facts := k.facts(p, link)
	facts["other_toxics"], facts["freed"] = field.Int(len(link.Toxics)), field.Int(int(link.Freed))
	if link.GaveUp > 0 {
		facts["gave_up"] = field.Int(int(link.GaveUp))
	}
	summary := fmt.Sprintf("the fault is gone from link %s, on the same instance of the proxy", p.Spec.LinkName())
	return evidence.Proof{Summary: summary, Facts: facts}, lapse(link.State)
}

func (onLink) facts(p Plan, link rig.LinkFault) field.Set {
	facts := field.Set{"link": field.String(p.Spec.LinkName()), "rig": field.String(p.Rig), "exchanges": field.Int(int(link.Exchanges))}
	if toxic := toxicOf(p); toxic != nil {
		facts["toxic"], facts["bytes"] = field.String(toxic.Name), field.Int(int(link.Bytes))
		facts["connections_hit"], facts["connections_spared"] = field.Int(int(link.Hit)), field.Int(int(link.Spared))
	} else {
		facts["connections_cut"], facts["connections_refused"] = field.Int(int(link.Cut)), field.Int(int(link.Refused))
	}
	return facts
}
