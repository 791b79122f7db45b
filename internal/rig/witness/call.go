package witness

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/template"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/scenarios"
)

// A call is all that the witness makes of a request. Nothing has been done yet.
type call struct {
	number int
	// route is empty for one that has no name.
	route     string
	hasEffect bool
	// identity is known unless there is a reason in unidentified. It is then that of the whole request, if that can be read.
	identity     web.Identity
	unidentified error
	// key is nil for a call that has no idempotency key.
	key       *web.Identity
	answer    scenarios.Response
	callbacks []scenarios.Callback
	// hit is the fault that meets the call, and callbackHit the one that meets its callbacks.
	hit, callbackHit *web.Hit
}

func (w *Witness) read(conn Conn, r *http.Request, t *tally) call {
	number := t.arrive(conn.Caller)
	request := web.ReadCall(r)
	defer request.Release()
	request.Parts["number"], request.Parts["id"] = field.Int(number), field.String(strings.ToLower(rand.Text()))

	route := w.route(request)
	c := call{number: number, route: route.Name, hasEffect: route.HasEffect(r.Method), hit: conn.Meet(scenarios.HTTP, request)}
	if c.identity, c.unidentified = request.Identify(cmp.Or(route.Identity, w.Identity)); c.unidentified != nil {
		c.identity, _ = request.Identify("[method, path, query, text]")
	}
	if key, err := request.Identify(w.IdempotencyKey); err == nil {
		c.key = &key
	}
	fill := fillerOf(request)
	c.answer, c.callbacks = filledResponse(fill, route.Respond), filledCallbacks(fill, route.Callbacks)
	if fill.Err != nil {
		c.answer, c.hasEffect = refusal(http.StatusBadRequest, "the witness's answer needs more of the call: "+fill.Err.Error()), false
	}
	if reaches := c.hit == nil || c.hit.Reaches(); reaches && c.hasEffect && len(c.callbacks) > 0 && !t.repeats(c) {
		request.Callbacks = len(c.callbacks)
		c.callbackHit = conn.Meet(scenarios.Callbacks, request)
	}
	return c
}

func (w *Witness) route(request *web.Call) scenarios.Route {
	routes := w.AllRoutes()
	if i := slices.IndexFunc(routes, func(r scenarios.Route) bool { return request.Matches(r.Match) }); i >= 0 {
		return routes[i]
	}
	return scenarios.Route{Respond: refusal(http.StatusNotFound, "no route of the witness matches the call")}
}

func refusal(status int, reason string) scenarios.Response {
	return scenarios.Response{Status: status, JSON: new(field.MapOf(field.Set{"error": field.String(reason)}))}
}

// fillerOf leaves a placeholder that is not the call's as it is.
func fillerOf(request *web.Call) *template.Filler {
	return &template.Filler{Value: func(name string) (field.Value, error) {
		if source, isOfCall := strings.CutPrefix(name, scenarios.OfCall); isOfCall {
			return request.Eval(source)
		}
		return field.String("${" + name + "}"), nil
	}}
}
