package probe

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

func TestAStreamSaysOnceWhyItsRequestsFail(t *testing.T) {
	var log strings.Builder
	prober := api(t, http.NotFound)
	prober.Log = &log
	stream := scenarios.Probe{
		HTTP: &scenarios.HTTPProbe{Method: http.MethodGet, URL: "http://api/"}, OK: "status == 202",
		Timeout: scenarios.Duration(time.Minute), Repeat: &scenarios.Repeat{Count: 3},
	}
	if err := prober.Stream(t.Context(), stream, NewScope(nil, Memory{}), func(field.Set, Count) {}); err != nil {
		t.Fatal(err)
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "want status == 202, got status 404") {
		t.Errorf("got %q", got)
	}
}
