package witness

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/scenarios"
)

const provider = `
hosts: [api.pay.example, "*.files.example"]
identity: body.order
idempotency_key: headers["Idempotency-Key"]
routes:
  - name: charge
    match: method == "POST" && path == "/charges"
    respond: {status: 201, json: {id: "ch_${call.number}", order: "${call.body.order}"}}
  - match: path.startsWith("/charges/")
    respond: {json: {id: '${call.path.split("/")[2]}', at: "${call.host}"}}
  - match: path == "/chat"
    effect: false
    respond: {events: [{data: "${call.text}"}, {event: end, data: {done: true}}], every: 50ms}
`

// ask gives the status and the body, or "lost".
func (w served) ask(t *testing.T, method, path, body string, headers ...string) string {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+w.address+path, strings.NewReader(body))
	must(t, err)
	for header := range slices.Chunk(headers, 2) {
		r.Header.Set(header[0], header[1])
	}
	// With a pool, Go would send a request that has an idempotency key again.
	return send(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, r)
}

func send(client *http.Client, r *http.Request) string {
	answer, err := client.Do(r)
	if err != nil {
		return "lost"
	}
	defer func() { _ = answer.Body.Close() }()
	text, _ := io.ReadAll(answer.Body)
	return fmt.Sprint(answer.StatusCode, " ", string(text))
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("want %q, got %q", want, got)
	}
}

func (w served) wantCounts(t *testing.T, duplicates int, figures map[string]int) {
	t.Helper()
	got := w.Tally()
	maps.DeleteFunc(got.Figures, func(_ string, n int) bool { return n == 0 })
	if got.Duplicates != duplicates || got.Unidentified != nil || !maps.Equal(got.Figures, figures) {
		t.Errorf("want %d duplicates and %v, got %+v", duplicates, figures, got)
	}
}

func TestRoutesAnswerFromTheCallAndOnlyEffectsAreDuplicates(t *testing.T) {
	w := serve(t, provider, nil)
	want(t, w.ask(t, "POST", "/charges", `{"order": 7}`), `201 {"id":"ch_1","order":7}`)
	want(t, w.ask(t, "POST", "/charges", `{"order": "\"8"}`), `201 {"id":"ch_2","order":"\"8"}`)
	for range 2 {
		want(t, w.ask(t, "GET", "/charges/ch_1", ""), `200 {"at":"127.0.0.1","id":"ch_1"}`)
		want(t, w.ask(t, "POST", "/refunds", `{"order": 7}`), "404")
	}
	want(t, w.ask(t, "POST", "/charges", `{}`), `400 {"error":"the witness's answer needs more of the call: it has no body.order"}`)
	want(t, w.ask(t, "POST", "/charges", `{"order": 7}`), `201 {"id":"ch_8"`)
	w.wantCounts(t, 1, map[string]int{
		"effects": 3, "routes.charge.calls": 4, "routes.charge.effects": 3, "status_200": 2, "status_201": 3, "status_400": 1, "status_404": 2,
	})
}

func TestAPlaceholderThatIsNotTheCallsIsText(t *testing.T) {
	w := serve(t, `{identity: path, respond: {json: "${HOME} ${call.method}"}}`, nil)
	want(t, w.ask(t, "GET", "/", ""), `200 "${HOME} GET"`)
}

func TestARepeatUnderOneKeyGetsTheFirstAnswerAndHasNoEffect(t *testing.T) {
	w := serve(t, provider, nil)
	charge := func(key string) string { return w.ask(t, "POST", "/charges", `{"order": 7}`, "idempotency-key", key) }
	w.next.Store(&web.Hit{Fault: scenarios.Fault{Kind: scenarios.HTTP, Respond: &scenarios.FaultResponse{Status: 500}}})
	want(t, charge("a"), "500")
	w.next.Store(&web.Hit{Fault: scenarios.Fault{Kind: scenarios.HTTP, Forward: true, Drop: true}})
	want(t, charge("a"), "lost")
	want(t, charge("a"), `201 {"id":"ch_2"`)
	w.wantCounts(t, 0, map[string]int{"effects": 1, "routes.charge.calls": 3, "routes.charge.effects": 1, "status_201": 1, "status_500": 1})
	if want(t, charge("b"), `201 {"id":"ch_4"`); w.Tally().Duplicates != 1 {
		t.Error("a new key hid a second charge")
	}
}

func TestOnlyARetryOfTheSameBusinessCanBeEarly(t *testing.T) {
	for wait, early := range map[string]int{"3600": 1, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): 1, "0": 0, "soon": 0} {
		w := serve(t, provider, nil)
		w.next.Store(&web.Hit{Fault: scenarios.Fault{Kind: scenarios.HTTP, Respond: &scenarios.FaultResponse{Status: 429, Headers: map[string]string{"retry-after": wait}}}})
		for _, order := range []string{"1", "2", "1"} {
			w.ask(t, "POST", "/charges", `{"order": `+order+`}`)
		}
		if got := w.Tally(); got.Figures[field.EarlyRetries] != early || got.Duplicates != 0 {
			t.Errorf("after %s: want %d early, got %+v", wait, early, got)
		}
	}
}

func TestEventsComeOneByOneAndTextStaysText(t *testing.T) {
	w, began := serve(t, provider, nil), time.Now()
	want(t, w.ask(t, "POST", "/chat", "Hel\n\nevent: end"), "200 data: Hel\ndata: \ndata: event: end\n\nevent: end\ndata: {\"done\":true}\n\n")
	if took := time.Since(began); took < 50*time.Millisecond {
		t.Errorf("both events came within %s", took)
	}
	slow := serve(t, `{identity: path, respond: {events: [{data: a}, {data: b}], every: 1h}}`, nil)
	answer, err := http.Get("http://" + slow.address)
	must(t, err)
	defer func() { _ = answer.Body.Close() }()
	first := make([]byte, len("data: a\n\n"))
	if _, err := io.ReadFull(answer.Body, first); err != nil || answer.Header.Get("Content-Type") != "text/event-stream" {
		t.Errorf("got %q, %v, %v", first, answer.Header, err)
	}
}

func TestHostsAnswerOverTLSAndADistrustfulClientIsNoted(t *testing.T) {
	w, roots := serve(t, provider, nil), x509.NewCertPool()
	get := func(host string, http2 bool) string {
		r, err := http.NewRequestWithContext(t.Context(), "GET", "https://"+w.address+"/charges/1", nil)
		must(t, err)
		r.Host = host
		return send(&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: host}, ForceAttemptHTTP2: http2}}, r)
	}
	want(t, get("api.pay.example", false), "lost")
	eventually(t, "the refusal", func() bool { return w.Tally().Distrusted })
	w.Recount()
	roots.AppendCertsFromPEM([]byte(w.authority))
	want(t, get("api.pay.example", false), `200 {"at":"api.pay.example","id":"1"}`)
	want(t, get("eu.files.example", true), `200 {"at":"eu.files.example","id":"1"}`)
	if got := w.Tally(); got.Distrusted || got.Calls != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestCallbacksComeInOrderUntilTakenUnlessAFaultSaysOtherwise(t *testing.T) {
	const hooks = `{identity: body.n, callbacks: [{url: "http://api/${call.body.n}/begun"}, {url: "http://api/paid", json: {id: "${call.body.n}"}}]}`
	const begun, paid = "http://api/7/begun ", `http://api/paid {"id":7}`
	undone := make(chan struct{})
	close(undone)
	for name, c := range map[string]struct {
		fault    scenarios.Fault
		refusals int
		want     []string
	}{
		"as written":  {want: []string{begun, paid}},
		"refused":     {refusals: 1, want: []string{begun, begun, paid}},
		"twice":       {fault: scenarios.Fault{Copies: 2}, want: []string{begun, begun, paid, paid}},
		"reversed":    {fault: scenarios.Fault{Reverse: true}, want: []string{paid, begun}},
		"late, freed": {fault: scenarios.Fault{Delay: scenarios.Duration(time.Hour)}, want: []string{begun, paid}},
	} {
		var mu sync.Mutex
		var got []string
		w := serve(t, hooks, func(_ context.Context, r rig.Request) (rig.Answer, error) {
			mu.Lock()
			defer mu.Unlock()
			if got = append(got, r.URL+" "+string(r.Body)); len(got) <= c.refusals {
				return rig.Answer{Status: 503}, nil
			}
			return rig.Answer{Status: 204}, nil
		})
		c.fault.Kind = scenarios.Callbacks
		w.next.Store(&web.Hit{Fault: c.fault, Ended: undone})
		w.ask(t, "POST", "/", `{"n": 7}`)
		eventually(t, name, func() bool { return w.Tally().Figures[field.PendingCallbacks] == 0 })
		if !slices.Equal(got, c.want) || w.Tally().Figures[field.Callbacks] != len(c.want)-c.refusals {
			t.Errorf("%s: want %q, got %q and %+v", name, c.want, got, w.Tally())
		}
	}
}

func TestALateCallbackIsPendingAndARecountDropsIt(t *testing.T) {
	w := serve(t, `{identity: path, callbacks: {url: "http://api/"}}`, nil)
	w.next.Store(&web.Hit{Fault: scenarios.Fault{Kind: scenarios.Callbacks, Delay: scenarios.Duration(time.Hour)}})
	w.ask(t, "POST", "/", "")
	w.wantCounts(t, 0, map[string]int{"effects": 1, "pending_callbacks": 1, "status_200": 1})
	w.Recount()
	w.wantCounts(t, 0, map[string]int{})
}

func TestAnotherCallWithNoIdentityIsNoEarlyRetry(t *testing.T) {
	w := serve(t, provider, nil)
	w.next.Store(&web.Hit{Fault: scenarios.Fault{Kind: scenarios.HTTP, Respond: &scenarios.FaultResponse{Status: 429, Headers: map[string]string{"Retry-After": "60"}}}})
	for early, prompt := range []string{"a", "b", "a"} {
		w.ask(t, "POST", "/chat", `{"prompt":"`+prompt+`"}`)
		if got := w.Tally().Figures[field.EarlyRetries]; got != early/2 {
			t.Errorf("after call %d, %d retries count as early", early+1, got)
		}
	}
}

func TestARepeatUnderOneKeyDoesNotUseACallbackFaultUp(t *testing.T) {
	taken := func(context.Context, rig.Request) (rig.Answer, error) { return rig.Answer{Status: 200}, nil }
	w := serve(t, `{identity: body.order, idempotency_key: 'headers["K"]', callbacks: {url: "http://api:80/paid"}}`, taken)
	w.ask(t, "POST", "/", `{"order":1}`, "K", "1")
	w.next.Store(&web.Hit{Fault: scenarios.Fault{Kind: scenarios.Callbacks, Copies: 3}})
	if w.ask(t, "POST", "/", `{"order":1}`, "K", "1"); w.next.Load() == nil {
		t.Error("the fault met a call that makes no callback")
	}
}
