package probe

import (
	"errors"
	"net/http"
	"testing"
)

func frozen(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func oneFrozenPod(t *testing.T, healthy string) (*Prober, *namespace) {
	p, n := serve(t, map[string]http.HandlerFunc{"127.0.0.2:80": says(healthy), "127.0.0.3:80": frozen})
	n.pods = []Pod{{"a", "127.0.0.2"}, {"b", "127.0.0.3"}}
	return p, n
}

func TestAFrozenPodDoesNotBlankTheOthers(t *testing.T) {
	p, n := oneFrozenPod(t, `{"n": 1}`)
	const each = `"http": {"url": "http://worker/", "each": "deployment/worker"}, "timeout": "500ms", `
	probe := written(t, each+`"fields": {
		"up": "size(pods.filter(p, p.status == 200))", "all": "pods.all(p, p.status < 500)", "why": "pods.map(p, p.error)",
		"a": "pods.filter(p, p.pod == 'a')[0].body.n", "b": "pods.filter(p, p.pod == 'b')[0].body.n",
		"sum": "sum(pods.map(p, p.body.n))", "guarded": "sum(pods.map(p, has(p.body.n) ? p.body.n : 0))"}`)
	wantSome(t, `{"up": 1, "all": false, "why": ["", "it got no answer in time"], "a": 1}`, "no answer in time")(p.Observe(t.Context(), probe, empty()))

	if _, err := p.Act(t.Context(), written(t, each+`"ok": "pods.all(p, p.status < 400)"`), empty()); !errors.Is(err, errNoAnswer) {
		t.Errorf("want an action's outcome to be unknown, got %v", err)
	}
	wantFields(t, `{}`)(p.Act(t.Context(), written(t, each+`"ok": "pods.exists(p, p.status < 400)"`), empty()))

	n.down = errDown
	wantSome(t, `{}`, "connection failed")(p.Observe(t.Context(), probe, empty()))
}

func TestMetricsWithAFrozenPodHaveNoTotal(t *testing.T) {
	p, _ := oneFrozenPod(t, "jobs 2\n")
	probe := written(t, `"prometheus": {"url": "http://worker/", "each": "deployment/worker"}, "timeout": "500ms", "fields": {
		"total": "metrics.jobs", "n": "size(samples)", "answered": "pods.filter(p, p.error == '').map(p, p.metrics.jobs)"}`)
	wantSome(t, `{"answered": [2]}`, "no answer in time")(p.Observe(t.Context(), probe, empty()))
	wantSome(t, `{}`, "no answer in time")(p.Act(t.Context(), probe, empty()))
}
