package scenarios

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/internal/model/toxic"
)

// maxCopies keeps a callback fault from being a load.
const maxCopies = 100

// place checks the key that says where a fault meets traffic, which is one of some.
func (c checker) place(at path, f *Fault, keys ...string) {
	given := map[string]bool{}
	for _, key := range keys {
		given[key] = c.Has(at.To(key))
	}
	c.onlyWith(at, "to", given["to"], "from")
	switch c.oneOf(at, given) {
	case "link":
		distinct(c, at.To("link"), f.Link)
		for _, name := range f.Link {
			c.known(at.To("link"), "link", name, names(c.project.Links))
		}
	case "witness":
		c.known(at.To("witness"), "witness", f.Witness, names(c.project.Witnesses))
	case "to":
		if c.fromWorkloads(at, f) {
			c.link(at, f.FromWorkloads(), &f.To)
		}
		c.insideHost(at.To("to"), f.To)
	}
}

func (c checker) insideHost(at path, to Address) {
	if slices.Contains(c.project.Egress, to) || slices.ContainsFunc(names(c.project.Witnesses), func(name string) bool { return c.project.Witnesses[name].HasHost(to.Host) }) {
		c.Report(at, "evidence describes this fault, and names no outside host; give the link a name under the project's links")
	}
}

// heldOnly gives a fault on the held connection its gate's link.
func (c checker) heldOnly(at path, f *Fault, g *Gate) {
	switch {
	case g == nil || g.Witness != "":
		c.Report(at.To("held_only"), "no connection is held; add a gate on a link, or remove this key")
	case c.hasLink(at):
	case g.Link != "":
		f.Link = []string{g.Link}
	default:
		for _, caller := range g.From {
			f.From = append(f.From, caller.String())
		}
		f.To = g.To
	}
}

func (c checker) hasLink(at path) bool {
	return c.Has(at.To("link")) || c.Has(at.To("from")) || c.Has(at.To("to"))
}

// fromWorkloads gives each workload under from its one spelling, and reports whether they all are workloads.
func (c checker) fromWorkloads(at path, f *Fault) bool {
	for i, text := range f.From {
		var w Workload
		if err := w.UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
			c.Report(at.To("from").Item(i), "%v", err)
			return false
		}
		f.From[i] = w.String()
	}
	return true
}

func (c checker) partitionFault(at path, f *Fault) {
	f.Direction = cmp.Or(f.Direction, BothWays)
	c.known(at.To("direction"), "direction", f.Direction, []string{BothWays, Inbound, Outbound})
	switch {
	case len(f.From) == 0:
		f.From = []string{Everyone}
	case len(f.From) == 1 && !strings.Contains(f.From[0], "/"):
		c.known(at.To("from"), "side", f.From[0], []string{Peers, Everyone, "KIND/NAME"})
	case c.fromWorkloads(at, f):
		distinct(c, at.To("from"), f.From)
	}
}

// choice checks the keys that choose what a fault meets.
func (c checker) choice(at path, f *Fault, subject string, offers []string) {
	if c.Has(at.To("match")) {
		c.match(at.To("match"), f.Match, subject, offers)
	}
	if c.Has(at.To("times")) && f.Times < 1 {
		c.Report(at.To("times"), "the fault would meet nothing; write 1 or more, or remove the key")
	}
}

func (c checker) dnsFault(at path, f *Fault) { c.choice(at, f, "a lookup", []string{"name"}) }

func (c checker) httpFault(at path, f *Fault) {
	c.place(at, f, "link", "to", "witness")
	c.choice(at, f, "a request", callParts)
	if f.Respond == nil && !f.Drop && f.Delay == 0 {
		c.Report(at, "the fault would do nothing; give respond, drop: true or a delay")
	}
	if f.Respond == nil {
		return
	} else if f.Drop {
		c.Report(at.To("drop"), "respond and drop exclude each other; keep one")
	}
	respond := at.To("respond")
	c.headers(respond.To("headers"), f.Respond.Headers)
	switch c.oneOf(respond, map[string]bool{"status": c.Has(respond.To("status")), "grpc_status": c.Has(respond.To("grpc_status"))}) {
	case "status":
		c.status(respond.To("status"), f.Respond.Status)
	case "grpc_status":
		c.known(respond.To("grpc_status"), "gRPC error", f.Respond.GRPCStatus, GRPCCodes[1:])
		c.onlyWith(respond, "status", false, "json")
	}
}

func (c checker) callbackFault(at path, f *Fault) {
	c.choice(at, f, "a request", callParts)
	if c.Has(at.To("copies")) && (f.Copies < 2 || f.Copies > maxCopies) {
		c.Report(at.To("copies"), "a callback comes once anyway; write a count from 2 to %d", maxCopies)
	} else if f.Copies == 0 && !f.Reverse && f.Delay == 0 {
		c.Report(at, "the fault would do nothing; give a delay, copies or reverse: true")
	}
	switch w := c.project.Witnesses[f.Witness]; {
	case !c.known(at.To("witness"), "witness", f.Witness, names(c.project.Witnesses)):
	case !w.CallsBack():
		c.Report(at.To("witness"), "the witness %s never calls back; give it callbacks", f.Witness)
	case f.Reverse && !slices.ContainsFunc(w.AllRoutes(), func(r Route) bool { return len(r.Callbacks) > 1 }):
		c.Report(at.To("reverse"), "no call to %s has two callbacks, so there is no order to reverse; add one, or remove this key", f.Witness)
	}
}

func (c checker) networkFault(at path, f *Fault) {
	if !f.HeldOnly || c.hasLink(at) {
		c.place(at, f, "link", "to")
	}
	c.oneOf(at, map[string]bool{"toxic": f.Toxic != nil, "down": f.Down})
	if f.Toxic != nil {
		c.toxic(at.To("toxic"), f.Toxic)
	}
}

func (c checker) toxic(at path, t *Toxic) {
	if t.Name != "" {
		c.token(at.To("name"), t.Name)
	}
	t.Name = cmp.Or(t.Name, t.Type+"_"+t.Stream)
	validAttributes := true
	for _, p := range toxic.Check(t.Type, t.Stream, *cmp.Or(t.Toxicity, new(1.0)), t.Attributes) {
		if p.Choices != nil {
			p.Message += "; " + strictyaml.Suggest(p.Name, p.Choices)
		}
		c.Report(at.To(p.At...), "%s", p.Message)
		validAttributes = validAttributes && p.At[0] != "attributes"
	}
	// An absent attribute is written out as 0, so that both spellings have one digest.
	values := map[string]int64{}
	for _, name := range toxic.Attributes[t.Type] {
		values[name] = t.Attributes[name]
	}
	t.Attributes = values

	// Toxiproxy accepts these, but a scenario that used one would test nothing.
	switch {
	case t.Type == toxic.Noop:
		c.Report(at.To("type"), "a noop toxic does nothing; choose from %s", strings.Join(names(toxic.Attributes), ", "))
	case !validAttributes:
	case t.Type == "latency" && values["latency"] == 0 && values["jitter"] == 0:
		c.Report(at.To("attributes"), "a latency of 0 would do nothing; set latency, in milliseconds")
	case t.Type == "slow_close" && values["delay"] == 0:
		c.Report(at.To("attributes"), "a delay of 0 would do nothing; set delay, in milliseconds")
	case t.Type == "bandwidth" && values["rate"] == 0:
		c.Report(at.To("attributes"), "a rate of 0 would stall the proxy for good; set rate, in KB/s, or use a timeout toxic to stop all data")
	}
}
