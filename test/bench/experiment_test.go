//go:build bench && linux

package bench

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/starter"
	"github.com/shakedown/shakedown/test/harness"
)

// payments answers as relay's witness does, for the program that has no witness.
const payments = `package main

import (
	"net/http"
	"time"
)

func init() {
	http.HandleFunc("POST /charge", func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) })
}
`

func oneExperiment(t *testing.T) func(*testing.T) round {
	// The baseline runs no tests either.
	repo := harness.Relay(t, "worker-deleted").Write("payments.go", payments).WithoutCommands()
	tested := harness.Relay(t, "worker-deleted").Write("payments.go", payments)
	i, _ := warm(t)
	temporal, err := starter.Dial(t.Context(), client.Options{HostPort: i.Stack(t).Address}, slog.New(slog.DiscardHandler))
	harness.Must(t, err)
	t.Cleanup(temporal.Close)
	// The first run also starts the rig. Its plugin has a part in the start of every pod on that node, so the
	// baseline gets a cluster of its own.
	relay := imageOf(t, i, qualify(t, i, repo).ID)
	provider := native.New(t.TempDir(), os.Stderr)
	plain, err := provider.Create(t.Context(), "bare")
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, provider.Delete(context.Background(), plain.Name)) })
	harness.Must(t, provider.Import(t.Context(), plain.Name, []cluster.Image{relay}))
	return func(t *testing.T) round {
		r := qualify(t, i, repo, "--quiet-period", "0s")
		ours, command := preflightToJudged(t, temporal, r.ID+"/worker-deleted").Seconds(), r.took.Seconds()
		began := time.Now()
		deployed := deployBare(t, plain.Kubeconfig, repo.Dir, relay.Reference)
		applied, bare := time.Since(began).Seconds(), deployed.experiment().Seconds()
		return round{
			"experiment_ratio": ours / bare, "preflight to judged, s": ours, "bare client-go, s": bare,
			"command_ratio": command / (applied + bare), "command to exit, s": command, "kubectl apply and wait, s": applied,
			"command with CI and e2e, s": qualify(t, i, tested, "--quiet-period", "0s").took.Seconds(),
		}
	}
}

// imageOf returns the image of relay that a run has built.
func imageOf(t *testing.T, i *harness.Installation, run string) cluster.Image {
	built, _, err := disk.Load[struct{ Images map[string]image.Built }](i.Path("runs", run, "images.json"))
	harness.Must(t, err)
	for _, only := range built.Images {
		return only.Image
	}
	t.Fatal("the run has built no image")
	return cluster.Image{}
}

func preflightToJudged(t *testing.T, temporal client.Client, workflowID string) time.Duration {
	names := map[int64]string{}
	var from, to time.Time
	for events := temporal.GetWorkflowHistory(t.Context(), workflowID, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		harness.Must(t, err)
		if names[event.GetEventId()] = event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName(); names[event.GetEventId()] == "Preflight" {
			from = event.GetEventTime().AsTime()
		} else if names[event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId()] == "Judge" {
			to = event.GetEventTime().AsTime()
		}
	}
	if from.IsZero() || to.IsZero() {
		t.Fatal("the history lacks Preflight or Judge")
	}
	return to.Sub(from)
}
