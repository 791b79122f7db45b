package scenarios

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A Witness stands in for an outside HTTP service, and counts the calls that really reach it. Its expressions are CEL
// over a call: method, host, path, query, headers, text and body.
type Witness struct {
	// Port defaults to 80.
	Port int `json:"port,omitempty" default:"80"`
	// Hosts are the service's real names, which may begin with *. The witness answers to them over TLS, also on port 443.
	Hosts List[string] `json:"hosts,omitempty" order:"any"`
	// Identity says what makes two calls the same piece of business. A second effect for one identity is a duplicate.
	Identity string `json:"identity" format:"cel"`
	// IdempotencyKey is a key under which a repeated call gets the first answer, and has no effect.
	IdempotencyKey string `json:"idempotency_key,omitempty" format:"cel"`
	// Respond and Callbacks are the short form of one route, on which every call has an effect.
	Respond   Response       `json:"respond,omitzero"`
	Callbacks List[Callback] `json:"callbacks,omitempty"`
	// Routes are tried in order. A call that none matches gets 404.
	Routes []Route `json:"routes,omitempty"`
}

// A Route answers some of a witness's calls.
type Route struct {
	// Name gives the route counts of its own.
	Name string `json:"name,omitempty"`
	// Match defaults to every call.
	Match string `json:"match,omitempty" format:"cel"`
	// Identity replaces the witness's.
	Identity string `json:"identity,omitempty" format:"cel"`
	// Effect says whether a call changes something. By default it does, unless it is a GET, HEAD or OPTIONS, or
	// its answer is an error.
	Effect  *bool    `json:"effect,omitempty"`
	Respond Response `json:"respond,omitzero"`
	// Callbacks follow each effect, in order.
	Callbacks List[Callback] `json:"callbacks,omitempty"`
}

// A Response is a witness's answer. Its strings may use ${call.number}, ${call.id} and the parts of the call, as in
// ${call.body.order}.
type Response struct {
	// Status defaults to 200.
	Status  int               `json:"status,omitempty" default:"200"`
	Headers map[string]string `json:"headers,omitempty"`
	JSON    *field.Value      `json:"json,omitempty"`
	// Events are sent as server-sent events, one Every so often.
	Events []Event  `json:"events,omitempty"`
	Every  Duration `json:"every,omitempty"`
	After  Duration `json:"after,omitempty"`
}

// An Event is one server-sent event.
type Event struct {
	Event string `json:"event,omitempty"`
	// Data is sent as it is if it is text, and otherwise as JSON.
	Data field.Value `json:"data"`
}

// A Callback is a POST to the application, as a provider's webhook. It is repeated until it gets a 2xx answer. Its strings
// may use the same values as a response.
type Callback struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	JSON    *field.Value      `json:"json,omitempty"`
	// After counts from when the answer is due, or the callback before it was taken. It defaults to 200 milliseconds.
	After Duration `json:"after,omitempty" default:"200ms"`
}

const (
	// HTTPSPort is open on a witness that has hosts.
	HTTPSPort = 443
	// OfCall begins the name of every value that a witness fills in.
	OfCall = "call."
)

// AllRoutes spells out the short form.
func (w Witness) AllRoutes() []Route {
	if len(w.Routes) > 0 {
		return w.Routes
	}
	return []Route{{Effect: new(true), Respond: w.Respond, Callbacks: w.Callbacks}}
}

// CallsBack reports whether any route has a callback.
func (w Witness) CallsBack() bool {
	return slices.ContainsFunc(w.AllRoutes(), func(r Route) bool { return len(r.Callbacks) > 0 })
}

// HasHost reports whether a name is one of the witness's hosts. As in a certificate, * stands for one label.
func (w Witness) HasHost(name string) bool {
	_, parent, _ := strings.Cut(name, ".")
	return slices.Contains(w.Hosts, name) || slices.Contains(w.Hosts, "*."+parent)
}

// ListensOn reports whether the witness takes connections on a port.
func (w Witness) ListensOn(port int) bool {
	return port == cmp.Or(w.Port, 80) || port == HTTPSPort && len(w.Hosts) > 0
}

// HasEffect reports whether a call with this method changes something.
func (r Route) HasEffect(method string) bool {
	reads := method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
	return *cmp.Or(r.Effect, new(!reads && r.Respond.Status < http.StatusBadRequest))
}

// Figures lists what the witness counts in a scenario, each as the end of a field's name.
func (w Witness) Figures(s Scenario) []string {
	figures := []string{field.Calls, field.Effects, field.Duplicates, field.Callers, field.EarlyRetries}
	if w.CallsBack() {
		figures = append(figures, field.Callbacks, field.PendingCallbacks)
	}
	figures = append(figures, field.OfStatus(http.StatusBadRequest), field.OfStatus(http.StatusNotFound))
	for _, r := range w.AllRoutes() {
		figures = append(figures, field.OfStatus(cmp.Or(r.Respond.Status, http.StatusOK)))
		if r.Name != "" {
			figures = append(figures, field.OfRoute(r.Name, field.Calls), field.OfRoute(r.Name, field.Effects))
		}
	}
	for _, name := range s.FaultNames() {
		if f, _ := s.fault(name); f != nil && f.Respond != nil {
			figures = append(figures, field.OfStatus(cmp.Or(f.Respond.Status, http.StatusOK)))
		}
	}
	return figures
}
