//go:build bench && linux

package bench

import (
	"encoding/json"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/test/harness"
)

// stopwatch has relay's API time requests to its store, in milliseconds. The first opens the connection, and is left out.
const stopwatch = `package main

import (
	"encoding/json"
	"io"
	"net/http"
	"time"
)

func init() {
	http.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "{\"paid\": true}") })
	http.HandleFunc("GET /times", func(w http.ResponseWriter, _ *http.Request) {
		var times []float64
		for range 1 + 500 {
			began := time.Now()
			answer, err := http.Get("http://store:8080/orders/42")
			if err != nil || answer.StatusCode != http.StatusOK {
				http.Error(w, "the store did not answer", http.StatusBadGateway)
				return
			}
			io.Copy(io.Discard, answer.Body)
			answer.Body.Close()
			times = append(times, time.Since(began).Seconds()*1000)
		}
		json.NewEncoder(w).Encode(times[1:])
	})
	measured := make(chan struct{})
	http.HandleFunc("GET /wait", func(http.ResponseWriter, *http.Request) { <-measured })
	http.HandleFunc("POST /measured", func(http.ResponseWriter, *http.Request) { close(measured) })
}
`

// oneRequest measures in a run's e2e stage, where the rig carries every connection and no observer takes processor
// time. The rig leaves the bare namespace on the same node alone.
func oneRequest(t *testing.T) func(*testing.T) round {
	repo := harness.Relay(t, "baseline").Write("payments.go", payments).Write("stopwatch.go", stopwatch).Edit("e2e/api.sh", "/ready", "/wait")
	i, kubeconfig := warm(t)
	return func(t *testing.T) round {
		p := i.Qualify(t, repo, "--draft", "--parallel", "1")
		run := p.Await(`Run (\S+)`)[1]
		p.Await(`e2e +started`)
		without := deployBare(t, kubeconfig, repo.Dir, imageOf(t, i, run).Reference)
		with := bare{t: t, client: without.client, namespace: api.NamespaceName(run, "stage.e2e")}
		// They take turns, so that whatever else the machine does meets both alike.
		var rigged, plain []float64
		for range either(*small, 2, 20) {
			rigged, plain = append(rigged, with.times()...), append(plain, without.times()...)
		}
		_, err := with.send(with.client.CoreV1().RESTClient().Post(), "measured")
		harness.Must(t, err)
		without.remove()
		p.Exits(0)
		return round{"request_added_ms": medianOf(rigged) - medianOf(plain), "with the rig, ms": medianOf(rigged), "without it, ms": medianOf(plain)}
	}
}

func (b bare) times() (milliseconds []float64) {
	text, err := b.send(b.client.CoreV1().RESTClient().Get(), "times")
	harness.Must(b.t, err)
	harness.Must(b.t, json.Unmarshal(text, &milliseconds))
	return milliseconds
}
