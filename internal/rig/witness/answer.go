package witness

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/template"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/scenarios"
)

func filledResponse(fill *template.Filler, r scenarios.Response) scenarios.Response {
	events := make([]scenarios.Event, len(r.Events))
	for i, event := range r.Events {
		events[i] = scenarios.Event{Event: fill.Text(event.Event), Data: fill.JSON(event.Data)}
	}
	r.Headers, r.JSON, r.Events = filledHeaders(fill, r.Headers), filledJSON(fill, r.JSON), events
	return r
}

func filledHeaders(fill *template.Filler, headers map[string]string) map[string]string {
	filled := make(map[string]string, len(headers))
	for name, value := range headers {
		filled[name] = fill.Text(value)
	}
	return filled
}

func filledJSON(fill *template.Filler, json *field.Value) *field.Value {
	if json == nil {
		return nil
	}
	return new(fill.JSON(*json))
}

// A line break in a value must not begin a field or an event of its own.
var (
	oneLine   = strings.NewReplacer("\r", " ", "\n", " ")
	dataLines = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")
)

func respond(ctx context.Context, out http.ResponseWriter, answer scenarios.Response) {
	if len(answer.Events) > 0 {
		out.Header().Set("Content-Type", "text/event-stream")
	}
	web.Answer(out, answer.Status, answer.Headers, answer.JSON)
	for i, event := range answer.Events {
		if i > 0 && sleep.For(ctx, answer.Every.Std()) != nil {
			return
		}
		if event.Event != "" {
			fmt.Fprintf(out, "event: %s\n", oneLine.Replace(event.Event))
		}
		fmt.Fprintf(out, "data: %s\n\n", dataLines.Replace(event.Data.Text()))
		_ = http.NewResponseController(out).Flush() // a caller that has gone ends the context
	}
}
