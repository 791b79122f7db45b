package probe

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func plainHTTP2(http1 bool) func(*httptest.Server) {
	return func(s *httptest.Server) {
		s.Config.Protocols = new(http.Protocols)
		s.Config.Protocols.SetHTTP1(http1)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
		s.Start()
	}
}

func TestAProbeSpeaksWhatThePortDoes(t *testing.T) {
	for name, c := range map[string]struct {
		address, keys string
		start         func(*httptest.Server)
		want          string
	}{
		"self-signed":     {"api:443", `"url": "https://api/"`, (*httptest.Server).StartTLS, "HTTP/1.1 api"},
		"a public name":   {"api:443", `"url": "https://api/", "headers": {"Host": "shop.example"}`, (*httptest.Server).StartTLS, "HTTP/1.1 shop.example"},
		"TLS to each pod": {"127.0.0.2:443", `"url": "https://api/", "each": "deployment/api"`, (*httptest.Server).StartTLS, "HTTP/1.1 api"},
		"HTTP/2 over TLS": {"api:443", `"url": "https://api/"`, func(s *httptest.Server) { s.EnableHTTP2 = true; s.StartTLS() }, "HTTP/2.0 api"},
		"only HTTP/2":     {"api:80", `"url": "http://api/"`, plainHTTP2(false), "HTTP/2.0 "},
		"both":            {"api:80", `"url": "http://api/"`, plainHTTP2(true), "HTTP/1.1 "},
		"HTTP/2 by key":   {"api:80", `"url": "http://api/", "http2": true`, plainHTTP2(true), "HTTP/2.0 "},
	} {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Int32
			p, n := serve(t, nil)
			n.pods = []Pod{{"a", "127.0.0.2"}}
			n.start(t, c.address, func(w http.ResponseWriter, r *http.Request) {
				arrived.Add(1)
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintf(w, "%s %s ", body, r.Proto)
				if r.TLS != nil {
					fmt.Fprint(w, r.TLS.ServerName)
				}
			}, c.start)
			probe := written(t, `"http": {"method": "POST", "json": 7, `+c.keys+`}, "fields": {"seen": "has(pods) ? pods[0].text : text"}`)
			want := wantFields(t, `{"seen": "7 `+c.want+`"}`)
			want(p.Observe(t.Context(), probe, empty()))
			want(p.Observe(t.Context(), probe, empty()))
			want(p.Act(t.Context(), probe, empty()))
			if arrived.Load() != 3 {
				t.Errorf("three probes made %d requests", arrived.Load())
			}
		})
	}
}

func TestAnActionThatIsDroppedIsNotSentAgainInHTTP2(t *testing.T) {
	for _, http1 := range []bool{true, false} {
		var arrived atomic.Int32
		p, n := serve(t, nil)
		n.start(t, "api:80", func(http.ResponseWriter, *http.Request) {
			arrived.Add(1)
			panic(http.ErrAbortHandler)
		}, plainHTTP2(http1))
		if _, err := p.Act(t.Context(), written(t, `"http": {"url": "http://api/"}`), empty()); err == nil || arrived.Load() != 1 {
			t.Errorf("want one request and a failure, got %d and %v", arrived.Load(), err)
		}
	}
}

func TestCookiesMeantForAnIngressComeBack(t *testing.T) {
	p, _ := serve(t, map[string]http.HandlerFunc{
		"api:80": func(w http.ResponseWriter, r *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "s1", Secure: true, Domain: "shop.example"})
			fmt.Fprint(w, r.Header.Get("Cookie"))
		},
		"other:80": func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Cookie")) },
	})
	scope, ask := empty(), written(t, `"http": {"url": "http://api/"}, "fields": {"seen": "text"}`)
	wantFields(t, `{"seen": ""}`)(p.Act(t.Context(), ask, scope))
	wantFields(t, `{"seen": "session=s1"}`)(p.Act(t.Context(), ask, scope))
	wantFields(t, `{"seen": "session=s1"}`)(p.Observe(t.Context(), ask, NewScope(nil, scope.Memory())))
	wantFields(t, `{"seen": ""}`)(p.Act(t.Context(), written(t, `"http": {"url": "http://other/"}, "fields": {"seen": "text"}`), scope))
}

func TestARedirectThatKeepsTheMethodKeepsTheBody(t *testing.T) {
	p := api(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
		} else {
			_, _ = io.Copy(w, r.Body)
		}
	})
	wantFields(t, `{"sent": 7}`)(p.Act(t.Context(), written(t, `"http": {"method": "POST", "url": "http://api/old", "json": 7}, "fields": {"sent": "body"}`), empty()))
}
