package probe

import (
	"net/http"
	"testing"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

const fates = `"fields": {"acknowledged": "acknowledged", "refused": "refused", "unknown": "unknown"}`

func streamed(t *testing.T, p *Prober, probe scenarios.Probe, scope *Scope) (last field.Set, err error) {
	err = p.Stream(t.Context(), probe, scope, func(fields field.Set, _ Count) { last = fields })
	return last, err
}

func TestARequestIsRefusedOnlyIfItCanHaveHadNoEffect(t *testing.T) {
	p := api(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/0", "/7":
		case "/1":
			w.WriteHeader(http.StatusConflict)
		case "/2":
			w.WriteHeader(http.StatusGatewayTimeout)
		case "/3":
			panic(http.ErrAbortHandler)
		case "/4":
			http.Redirect(w, r, "/receipt", http.StatusSeeOther)
		case "/5":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/6":
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	})
	const common = `"ok": "status < 400", "timeout": "1s", ` + fates + `, "repeat": {"count": 8, "every": "1ms"`
	for probe, want := range map[string]string{
		`"http": {"url": "http://api/${index}"}, ` + common + `}`:                             `{"acknowledged": [0, 7], "refused": [1], "unknown": [2, 3, 4, 5, 6]}`,
		`"http": {"url": "http://api/${index}"}, ` + common + `, "refused": "status == 503"}`: `{"acknowledged": [0, 7], "refused": [1, 5], "unknown": [2, 3, 4, 6]}`,
		`"http": {"url": "http://closed/${index}"}, ` + common + `}`:                          `{"acknowledged": [], "refused": [0, 1, 2, 3, 4, 5, 6, 7], "unknown": []}`,
	} {
		wantFields(t, want)(streamed(t, p, written(t, probe), empty()))
	}
}

func TestASavedIndexKeepsItsMeaning(t *testing.T) {
	p := api(t, func(w http.ResponseWriter, r *http.Request) { says(r.URL.Path)(w, r) })
	probe := written(t, `"http": {"url": "http://api/${index}"}, "ok": "text == '/orders'", "repeat": {"count": 2, "every": "1ms"}, "fields": {"errors": "errors"}`)
	probe.Repeat.IndexIsSaved = true
	wantFields(t, `{"errors": 0}`)(streamed(t, p, probe, NewScope(nil, Memory{Saved: field.Set{"index": field.String("orders")}})))
}

func TestOneLineFindsALostOrRepeatedWriteAmongTenThousand(t *testing.T) {
	const count = 10_000
	all := tally{fates: make([]string, count)}
	for i := range count {
		all.add(i, scenarios.Acknowledged, 0)
	}
	answer, _ := all.read()
	stored, _ := answer[scenarios.Acknowledged].Items()
	condition, err := expr.CompileCondition("acked.all(i, i in stored) && stored.distinct() == stored")
	if err != nil {
		t.Fatal(err)
	}
	for name, rows := range map[string][]field.Value{"whole": stored, "lost": stored[:count-1], "repeated": append(stored[:count:count], stored[7])} {
		if holds, err := condition.Holds(field.Set{"acked": answer[scenarios.Acknowledged], "stored": field.ListOf(rows)}); err != nil || holds != (name == "whole") {
			t.Errorf("%s: got %v and %v", name, holds, err)
		}
	}
}
