package probe

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
)

func fails(status int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, status) }
}

// wantSome expects these fields, together with an error that gives the reason for the rest.
func wantSome(t *testing.T, want, reason string) func(field.Set, error) {
	return func(got field.Set, err error) {
		t.Helper()
		wantFields(t, want)(got, nil)
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("want an error with %q, got %v", reason, err)
		}
	}
}

func TestAnErrorAnswerIsNoValue(t *testing.T) {
	p, n := serve(t, map[string]http.HandlerFunc{"api:80": fails(500, `[]`), "127.0.0.2:80": says(`{"status": 1}`), "127.0.0.3:80": fails(503, `{"status": 0}`)})
	n.pods = []Pod{{"a", "127.0.0.2"}, {"b", "127.0.0.3"}}
	scope := empty()
	observe := func(probe string) (field.Set, error) { return p.Observe(t.Context(), written(t, probe), scope) }

	const api = `"http": {"url": "http://api/"}, `
	wantSome(t, `{"up": false}`, "status 500")(observe(api + `"fields": {"dead": "size(body)", "up": "size(body) > 0 && status == 200"}, "save": {"id": "body"}`))
	if saved := scope.Memory().Saved; len(saved) > 0 {
		t.Errorf("saved %v from an error", saved)
	}
	wantFields(t, `{"code": 500}`)(observe(api + `"fields": {"code": "status"}`))
	wantFields(t, `{"dead": 0}`)(observe(api + `"ok": "status in [200, 500]", "fields": {"dead": "size(body)"}`))
	wantSome(t, `{"code": 3}`, "exit_code 3")(observe(`"exec": {"target": "deployment/db", "command": ["count"]}, "fields": {"code": "exit_code", "depth": "body.depth"}`))
	wantSome(t, `{"up": 1}`, "status 503")(observe(`"http": {"url": "http://worker/", "each": "deployment/worker"},
		"fields": {"up": "size(pods.filter(p, p.status == 200))", "busy": "sum(pods.map(p, p.body.status))"}`))
}

func TestRedirectsThatLeadNowhereAreErrors(t *testing.T) {
	p := api(t, func(w http.ResponseWriter, r *http.Request) {
		if to, ok := map[string]string{"/loop": "/loop", "/away": "http://other/", "/here": "http://api:80/"}[r.URL.Path]; ok {
			w.Header().Set("Location", to)
		}
		if r.URL.Path != "/" {
			w.WriteHeader(http.StatusFound)
		}
		fmt.Fprint(w, "[]")
	})
	for path, reason := range map[string]string{"loop": "redirect loop", "away": "status 302", "nowhere": "status 302"} {
		request := `"http": {"url": "http://api/` + path + `"}, `
		if _, err := p.Act(t.Context(), written(t, request+`"ok": "status < 400"`), empty()); !errors.As(err, &Rejection{}) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: want a rejection with %q, got %v", path, reason, err)
		}
		wantSome(t, `{}`, reason)(p.Observe(t.Context(), written(t, request+`"fields": {"n": "size(body)"}`), empty()))
		var last field.Set
		stream := written(t, request+`"ok": "status < 400", "repeat": {"count": 2, "every": "1ms"}, "fields": {"errors": "errors"}`)
		err := p.Stream(t.Context(), stream, empty(), func(fields field.Set, _ Count) { last = fields })
		wantFields(t, `{"errors": 2}`)(last, err)
	}
	wantFields(t, `{"code": 200}`)(p.Act(t.Context(), written(t, `"http": {"url": "http://api/here"}, "ok": "status < 400", "fields": {"code": "status"}`), empty()))
	wantFields(t, `{"to": "http://other/"}`)(p.Act(t.Context(), written(t, `"http": {"url": "http://api/away"}, "ok": "status == 302", "fields": {"to": "headers.Location"}`), empty()))
}

func TestSamplesThatAreNotFiniteAreKept(t *testing.T) {
	p := api(t, says("lag{p=\"0\"} 0\nlag{p=\"1\"} +Inf\nidle{p=\"0\"} 0\nidle{p=\"1\"} NaN\njobs 2\n"))
	probe := written(t, `"prometheus": {"url": "http://api/metrics"}, "fields": {
		"lag": "metrics.lag", "idle": "metrics.idle", "calm": "samples.all(s, s.name != 'idle' || s.value < 1)",
		"most": "math.greatest(samples.filter(s, s.name == 'idle').map(s, s.value))",
		"behind": "metrics.lag > 60", "n": "size(samples)", "jobs": "metrics.jobs"}`)
	wantSome(t, `{"behind": true, "n": 5, "jobs": 2}`, "NaN or infinite")(p.Observe(t.Context(), probe, empty()))
}

func TestAComparisonOfANumberWithAStringSaysSo(t *testing.T) {
	p := api(t, says(`{"code": "500"}`))
	const request, reason = `"http": {"url": "http://api/"}, `, "a number is compared with a string"
	wantSome(t, `{"code": 500}`, reason)(p.Observe(t.Context(), written(t, request+`"fields": {"fine": "body.code != 500", "code": "int(body.code)"}`), empty()))
	wantSome(t, `{}`, reason)(p.Act(t.Context(), written(t, request+`"ok": "body.code != 500"`), empty()))
	stream := written(t, request+`"ok": "body.code != 500", "repeat": {"count": 2, "every": "1ms"}`)
	err := p.Stream(t.Context(), stream, empty(), func(_ field.Set, count Count) {
		if count.Failed > 0 {
			t.Error("the application was blamed for the contract's mistake")
		}
	})
	wantSome(t, `{}`, reason)(nil, err)
}
