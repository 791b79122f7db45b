package payments

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shakedown/shakedown/examples/courier/internal/job"
)

func TestChargeIsSentOnceWhateverTheAnswer(t *testing.T) {
	status := func(code int) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			w.Header().Set("Location", "/again")
			w.WriteHeader(code)
		}
	}
	for name, c := range map[string]struct {
		answer func(http.ResponseWriter)
		want   job.CallState
	}{
		"accepted":     {status(http.StatusOK), job.Succeeded},
		"refused":      {status(http.StatusPaymentRequired), job.Rejected},
		"gateway down": {status(http.StatusBadGateway), job.Ambiguous},
		"redirected":   {status(http.StatusTemporaryRedirect), job.Ambiguous},
		"hung up":      {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, job.Ambiguous},
		"cut short":    {func(w http.ResponseWriter) { w.Header().Set("Content-Length", "10") }, job.Ambiguous},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				c.answer(w)
			}))
			defer server.Close()
			if got := New(server.URL, true).Charge(t.Context(), "j", 1); got.State != c.want || calls.Load() != 1 {
				t.Errorf("want %s after one call, got %s after %d", c.want, got.State, calls.Load())
			}
		})
	}
}

func TestAChargeThatIsTurnedAwayWaitsAndIsMadeAgain(t *testing.T) {
	var calls []time.Time
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls = append(calls, time.Now()); len(calls) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	got := New(server.URL, true).Charge(t.Context(), "j", 1)
	server.Close()
	if got.State != job.Succeeded || len(calls) != 2 || calls[1].Sub(calls[0]) < time.Second {
		t.Errorf("want a second call after a second, got %s after %v", got.State, calls)
	}
}
