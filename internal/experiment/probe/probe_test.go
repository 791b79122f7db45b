package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/sender"
	"github.com/shakedown/shakedown/scenarios"
)

// A namespace maps addresses to loopback servers, and reaches nothing else.
type namespace struct {
	servers map[string]string
	sender  *sender.Sender
	// down is the error of every exchange while the rig cannot be reached.
	down error
	pods []Pod
	ran  []string
}

func (n *namespace) Dial(ctx context.Context, address string) (net.Conn, error) {
	server := n.servers[address]
	if server == "" {
		return nil, fmt.Errorf("no route to %s", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server)
}

func (n *namespace) Exchange(ctx context.Context, request rig.Request) (rig.Answer, error) {
	if n.down != nil {
		return rig.Answer{}, n.down
	}
	return n.sender.Exchange(ctx, request)
}

func (n *namespace) Ping(context.Context) error { return nil }

func (n *namespace) Pods(scenarios.Workload) []Pod { return n.pods }

func (n *namespace) Exec(_ context.Context, pod, _ string, command []string) ([]byte, int, error) {
	n.ran = append([]string{pod}, command...)
	return []byte(`{"depth": 2}`), 3, nil
}

func (n *namespace) start(t *testing.T, address string, handler http.HandlerFunc, start func(*httptest.Server)) {
	server := httptest.NewUnstartedServer(handler)
	start(server)
	t.Cleanup(server.Close)
	n.servers[address] = server.Listener.Addr().String()
}

func serve(t *testing.T, handlers map[string]http.HandlerFunc) (*Prober, *namespace) {
	n := &namespace{servers: map[string]string{}}
	n.sender = sender.New(n.Dial)
	for address, handler := range handlers {
		n.start(t, address, handler, (*httptest.Server).Start)
	}
	p := New(n)
	t.Cleanup(p.Close)
	return p, n
}

func api(t *testing.T, handler http.HandlerFunc) *Prober {
	p, _ := serve(t, map[string]http.HandlerFunc{"api:80": handler})
	return p
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func written(t *testing.T, text string) (p scenarios.Probe) {
	t.Helper()
	if err := json.Unmarshal([]byte(`{"timeout": "5m", `+text+`}`), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func empty() *Scope { return NewScope(nil, Memory{}) }

func wantFields(t *testing.T, want string) func(field.Set, error) {
	return func(got field.Set, err error) {
		t.Helper()
		var fields field.Set
		if err := errors.Join(err, json.Unmarshal([]byte(want), &fields)); err != nil || !got.Equal(fields) {
			t.Errorf("want %s, got %v and %v", want, got, err)
		}
	}
}

func TestValuesStayInsideTheirPartOfTheRequest(t *testing.T) {
	const odd = `a b&x=1?#"%${n}`
	p := api(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_ = json.NewEncoder(w).Encode(map[string]string{"path": r.URL.Path, "q": r.URL.Query().Get("q"), "x": r.URL.Query().Get("x"), "header": r.Header.Get("X-Note"), "sent": string(body)})
	})
	scope := NewScope(field.Set{"odd": field.String(odd), "n": field.Int(3), "lines": field.String("a\r\nX-Other: b")}, Memory{})
	for body, sent := range map[string]string{
		`"json": {"n": "${n}", "s": "<${odd}>"}`: `{"n":3,"s":"<a b&x=1?#\"%${n}>"}`,
		`"form": {"f": "${odd}"}`:                `f=a+b%26x%3D1%3F%23%22%25%24%7Bn%7D`,
	} {
		probe := written(t, `"http": {"method": "POST", "url": "http://api/jobs/${odd}?q=${odd}", "headers": {"X-Note": "${odd}"}, `+body+`},
			"fields": {"path": "body.path", "q": "body.q", "x": "body.x", "header": "body.header", "sent": "body.sent"}`)
		wantFields(t, fmt.Sprintf(`{"path": %q, "q": %q, "x": "", "header": %[2]q, "sent": %q}`, "/jobs/"+odd, odd, sent))(p.Act(t.Context(), probe, scope))
	}
	if _, err := p.Act(t.Context(), written(t, `"http": {"url": "http://api/", "headers": {"X-Note": "${lines}"}}`), scope); err == nil {
		t.Error("a value with a line break was sent as a header")
	}
}

func TestCookiesAndSavedValuesSurviveARestart(t *testing.T) {
	p := api(t, func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "s1", Path: "/"})
		fmt.Fprintf(w, `{"id": 7, "seen": %q}`, r.URL.Path+" "+r.Header.Get("Cookie"))
	})
	scope, ask := empty(), written(t, `"http": {"url": "http://api/jobs/${id}"}, "fields": {"seen": "body.seen", "absent": "body.absent"}`)
	if _, err := p.Observe(t.Context(), ask, scope); !errors.Is(err, ErrNotSaved) {
		t.Errorf("want a value that is not saved yet, got %v", err)
	}
	wantFields(t, `{}`)(p.Act(t.Context(), written(t, `"http": {"url": "http://api/login"}, "save": {"id": "body.id"}`), scope))
	var memory Memory
	if stored, err := json.Marshal(scope.Memory()); err != nil || json.Unmarshal(stored, &memory) != nil {
		t.Fatalf("the memory cannot be stored: %v", err)
	}
	wantFields(t, `{"seen": "/jobs/7 session=s1"}`)(p.Observe(t.Context(), ask, NewScope(nil, memory)))
}

func TestEachGivesNoSumWithAPodMissing(t *testing.T) {
	p, n := serve(t, map[string]http.HandlerFunc{"127.0.0.2:80": says(`{"n": 1}`), "127.0.0.3:80": says(`{"n": 2}`)})
	probe := written(t, `"http": {"url": "http://worker/", "each": "deployment/worker"}, "fields": {"n": "sum(pods.map(p, p.body.n))", "last": "pods[1].pod"}`)
	if _, err := p.Observe(t.Context(), probe, empty()); err == nil || !strings.Contains(err.Error(), "no running pod") {
		t.Errorf("want no pods to be no answer, got %v", err)
	}
	n.pods = []Pod{{"a", "127.0.0.2"}, {"b", "127.0.0.3"}}
	wantFields(t, `{"n": 3, "last": "b"}`)(p.Observe(t.Context(), probe, empty()))
	n.pods = append(n.pods, Pod{"silent", "127.0.0.4"})
	if fields, err := p.Observe(t.Context(), probe, empty()); err == nil || !fields.Equal(field.Set{"last": field.String("b")}) {
		t.Errorf("want no sum with a pod missing, got %v", fields)
	}
}

func TestPrometheusOffersSumsAndSamples(t *testing.T) {
	p := api(t, says("# TYPE jobs_total counter\njobs_total{state=\"ok\"} 4\njobs_total{state=\"bad\"} 1\n"))
	probe := written(t, `"prometheus": {"url": "http://api/metrics"}, "fields": {"all": "metrics.jobs_total", "absent": "metrics.absent",
		"bad": "sum(samples.filter(s, s.labels.state == 'bad').map(s, s.value))"}`)
	wantFields(t, `{"all": 5, "bad": 1}`)(p.Observe(t.Context(), probe, empty()))
}

func TestExecKeepsAValueOneWord(t *testing.T) {
	p, n := serve(t, nil)
	n.pods = []Pod{{Name: "oldest"}, {Name: "newer"}}
	probe := written(t, `"exec": {"target": "deployment/db", "command": ["count", "${q}"]}, "ok": "exit_code == 3", "fields": {"code": "exit_code", "depth": "body.depth"}`)
	wantFields(t, `{"code": 3, "depth": 2}`)(p.Observe(t.Context(), probe, NewScope(field.Set{"q": field.String("a; b")}, Memory{})))
	if got := strings.Join(n.ran, "|"); got != "oldest|count|a; b" {
		t.Errorf("ran %s", got)
	}
}

func TestExecRunsInThePodThatItNamesOrInNone(t *testing.T) {
	p, n := serve(t, nil)
	n.pods = []Pod{{Name: "db-0"}, {Name: "db-1"}}
	probe := written(t, `"exec": {"target": "statefulset/db", "pod": "${leader}", "command": ["count"]}`)
	for leader, want := range map[string]string{"db-1": "db-1 count", "canary": "", "": ""} {
		n.ran = nil
		_, err := p.Act(t.Context(), probe, NewScope(field.Set{"leader": field.String(leader)}, Memory{}))
		if got := strings.Join(n.ran, " "); got != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(err), "canary") {
			t.Errorf("%q: ran %q, and got %v", leader, got, err)
		}
	}
}

func TestAStreamDoesNotWaitForSlowAnswers(t *testing.T) {
	var arrived atomic.Int32
	all := make(chan struct{})
	p := api(t, func(w http.ResponseWriter, _ *http.Request) {
		if arrived.Add(1) == 5 {
			close(all)
			w.WriteHeader(http.StatusBadGateway)
		}
		<-all
	})
	probe := written(t, `"http": {"url": "http://api/"}, "ok": "status < 400", "repeat": {"count": 5, "every": "1ms"},
		"fields": {"requests": "requests", "errors": "errors", "ordered": "latency_ms.p50 <= latency_ms.max"}`)
	var reports []field.Set
	err := p.Stream(t.Context(), probe, empty(), func(fields field.Set, _ Count) { reports = append(reports, fields) })
	wantFields(t, `{"requests": 0, "errors": 0}`)(reports[0], err)
	wantFields(t, `{"requests": 5, "errors": 1, "ordered": true}`)(reports[len(reports)-1], err)
}

func TestAnActionIsNeverSentTwice(t *testing.T) {
	var arrived atomic.Int32
	p := api(t, func(http.ResponseWriter, *http.Request) {
		if arrived.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
	})
	probe := written(t, `"http": {"url": "http://api/"}`)
	wantFields(t, `{}`)(p.Act(t.Context(), probe, empty()))
	if _, err := p.Act(t.Context(), probe, empty()); err == nil || arrived.Load() != 2 {
		t.Errorf("want the second action to fail and not be repeated, got %d requests and %v", arrived.Load(), err)
	}
}

func TestARedirectToAnotherHostIsNotFollowed(t *testing.T) {
	p, _ := serve(t, map[string]http.HandlerFunc{"api:80": http.RedirectHandler("http://other/", http.StatusFound).ServeHTTP, "other:80": says("")})
	wantFields(t, `{"status": 302}`)(p.Observe(t.Context(), written(t, `"http": {"url": "http://api/"}, "fields": {"status": "status"}`), empty()))
}

func TestErrorsSayWhyAndQuoteNothing(t *testing.T) {
	p := api(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/long":
			fmt.Fprint(w, strings.Repeat("canary", scenarios.MaxAnswer/6+1))
		case "/silent":
			<-r.Context().Done()
		default:
			http.Error(w, "canary {", http.StatusTeapot)
		}
	})
	for want, probe := range map[string]string{
		"longer than 1 MiB":  `"http": {"url": "http://api/long?canary"}`,
		"no answer in time":  `"http": {"url": "http://api/silent?canary"}, "timeout": "10ms"`,
		"connection failed":  `"http": {"url": "http://canary/"}`,
		"URL is not valid":   `"http": {"url": "http://canary:port/"}`,
		"got status 418":     `"http": {"url": "http://api/?canary"}, "ok": "status < 400"`,
		"no value for id":    `"http": {"url": "http://api/?canary"}, "save": {"id": "body.id"}`,
		"not a metrics page": `"prometheus": {"url": "http://api/?canary"}`,
	} {
		if _, err := p.Act(t.Context(), written(t, probe), empty()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("want %q and no canary, got %v", want, err)
		}
	}
}

func TestAProbeOfNoKindFailsWithoutAPanic(t *testing.T) {
	p, _ := serve(t, nil)
	_, observeErr := p.Observe(t.Context(), written(t, `"ok": "true"`), empty())
	_, actErr := p.Act(t.Context(), written(t, `"ok": "true"`), empty())
	for _, err := range []error{observeErr, actErr} {
		if err == nil || !strings.Contains(err.Error(), "of no kind") {
			t.Errorf("want a failure that says so, got %v", err)
		}
	}
}

// With no transport, net/http would use the worker's own network.
func TestAKindThatDoesNotDeclareHTTPCannotSendIt(t *testing.T) {
	server := httptest.NewServer(says("reached"))
	defer server.Close()
	_, err := env{scope: empty()}.Send(t.Context(), scenarios.HTTPProbe{URL: server.URL})
	if err == nil || !strings.Contains(err.Error(), "Reach") {
		t.Errorf("want a failure that names Reach, got %v", err)
	}
}
