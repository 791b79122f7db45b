package witness

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/template"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

const (
	callbackTimeout = 10 * time.Second
	// A provider waits for minutes between attempts, which would only make an experiment longer.
	callbackRetry = time.Second
)

func filledCallbacks(fill *template.Filler, callbacks []scenarios.Callback) (filled []scenarios.Callback) {
	for _, c := range callbacks {
		filled = append(filled, scenarios.Callback{URL: fill.URL(c.URL), Headers: filledHeaders(fill, c.Headers), JSON: filledJSON(fill, c.JSON), After: c.After})
	}
	return filled
}

// callBack sends a call's callbacks in the background, each once the one before it has been taken.
func (w *Witness) callBack(t *tally, c call) {
	if len(c.callbacks) == 0 {
		return
	}
	order, copies := slices.Clone(c.callbacks), 1
	if hit := c.callbackHit; hit != nil {
		if copies = max(hit.Copies, 1); hit.Reverse {
			slices.Reverse(order)
		}
	}
	t.add(field.PendingCallbacks, copies*len(order))
	go func() {
		_ = sleep.For(t.pass, c.answer.After.Std()) // deliver sees the end of the pass
		if c.callbackHit != nil {
			c.callbackHit.Wait()
		}
		for i, callback := range order {
			_ = sleep.For(t.pass, c.callbacks[i].After.Std())
			for range copies {
				if w.deliver(t.pass, callback) {
					t.calledBack()
				}
			}
		}
	}()
}

// deliver repeats a callback until the application takes it, or the context ends.
func (w *Witness) deliver(ctx context.Context, callback scenarios.Callback) (taken bool) {
	request := rig.Request{Method: http.MethodPost, URL: callback.URL, Header: http.Header{}, Timeout: callbackTimeout}
	if callback.JSON != nil {
		request.Body = []byte(callback.JSON.String())
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range callback.Headers {
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	for ctx.Err() == nil {
		if answer, _ := w.Send(ctx, request); answer.Status/100 == 2 {
			return true
		}
		_ = sleep.For(ctx, callbackRetry)
	}
	return false
}
