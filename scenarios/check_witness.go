package scenarios

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/network"
)

// callParts are the variables of an expression over an HTTP call.
var callParts = []string{"method", "host", "path", "query", "headers", "text", "body"}

func (c checker) witness(at path, name string, w *Witness) {
	c.label(at, name)
	if w.Port < 1 || w.Port > 65535 {
		c.Report(at.To("port"), "%d is not a port; write one from 1 to 65535", w.Port)
	}
	for i, host := range w.Hosts {
		w.Hosts[i] = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), ".")
		c.host(at.To("hosts").Item(i), name, w.Hosts[i])
	}
	distinct(c, at.To("hosts"), w.Hosts)
	c.over(at.To("identity"), w.Identity, "a request", callParts)
	if c.Has(at.To("idempotency_key")) {
		c.over(at.To("idempotency_key"), w.IdempotencyKey, "a request", callParts)
	}
	if len(w.Routes) == 0 {
		c.answer(at, w.AllRoutes()[0], false)
		return
	}
	for _, key := range []string{"respond", "callbacks"} {
		if c.Has(at.To(key)) {
			c.Report(at.To(key), "%s and routes exclude each other; move it into a last route that has no match", key)
		}
	}
	var taken []string
	for i, r := range w.Routes {
		c.route(at.To("routes").Item(i), r, i == len(w.Routes)-1)
		taken = append(taken, r.Name)
	}
	distinct(c, at.To("routes"), taken)
}

func (c checker) host(at path, witness, host string) {
	plain := strings.TrimPrefix(host, "*.")
	_, notAddress := netip.ParseAddr(host)
	switch {
	case !subdomain.MatchString(plain) || !strings.Contains(plain, ".") || notAddress == nil:
		c.Report(at, "%q is not a host name; write one with no scheme, port or path, such as api.payments.example or *.payments.example", host)
	case strings.HasSuffix(host, "."+network.ClusterDomain):
		c.Report(at, "%s is a name of the cluster's; give the witness that Service's name instead", host)
	case slices.ContainsFunc(c.project.Egress, func(a Address) bool { return Witness{Hosts: []string{host}}.HasHost(a.Host) }):
		c.Report(at, "%s is under egress too; keep the witness or the real host", host)
	}
	for _, other := range names(c.project.Witnesses) {
		if other != witness && c.project.Witnesses[other].HasHost(host) {
			c.Report(at, "the witness %s answers to %s too; keep one of them", other, host)
		}
	}
}

func (c checker) route(at path, r Route, isLast bool) {
	if c.Has(at.To("name")) && !identifier.MatchString(r.Name) {
		c.Report(at.To("name"), "CEL could not read the name %q; use letters, digits and underscores", r.Name)
	}
	if c.Has(at.To("match")) {
		c.match(at.To("match"), r.Match, "a request", callParts)
	} else if !isLast {
		c.Report(at, "this route takes every call, so those below it get none; give it a match, or move it to the end")
	}
	if c.Has(at.To("identity")) {
		c.over(at.To("identity"), r.Identity, "a request", callParts)
	}
	if len(r.Callbacks) > 0 && !r.HasEffect("POST") {
		c.Report(at.To("callbacks"), "callbacks follow an effect, and this route has none; add effect: true")
	}
	c.answer(at, r, true)
}

// match checks a condition that chooses among calls, exchanges or lookups.
func (c checker) match(at path, source, subject string, offers []string) {
	if c.compile(at, source, expr.CompileMatch) != nil {
		c.over(at, source, subject, offers)
	}
}

// answer checks a route's response and callbacks. Unless strict, a placeholder that is not the call's is plain text.
func (c checker) answer(at path, r Route, strict bool) {
	respond := at.To("respond")
	c.status(respond.To("status"), r.Respond.Status)
	c.headers(respond.To("headers"), r.Respond.Headers)
	c.onlyWith(respond, "events", len(r.Respond.Events) > 0, "every")
	if r.Respond.JSON != nil && len(r.Respond.Events) > 0 {
		c.Report(respond.To("events"), "json and events exclude each other; keep one")
	}
	c.valuesOfCall(respond, r.Respond, strict)
	for i, callback := range r.Callbacks {
		place := at.To("callbacks").Item(i)
		c.url(place.To("url"), callback.URL)
		c.headers(place.To("headers"), callback.Headers)
		c.valuesOfCall(place, callback, true)
	}
}

func (c checker) status(at path, status int) {
	if status < 200 || status > 599 {
		c.Report(at, "%d is not a final HTTP status; write one from 200 to 599", status)
	}
}

func (c checker) valuesOfCall(at path, root any, strict bool) {
	eachPlaceholder(at, root, func(at path, name string, closed bool) {
		switch source, isOfCall := strings.CutPrefix(name, OfCall); {
		case !isOfCall && !strict:
		case !closed:
			c.Report(at, "a ${ is never closed; add the }")
		case !isOfCall:
			c.Report(at, "a witness knows only the call; write ${call.number}, ${call.id} or a part of the request, such as ${call.body.order}")
		default:
			c.over(at, source, "a call", append([]string{"number", "id"}, callParts...))
		}
	})
}
