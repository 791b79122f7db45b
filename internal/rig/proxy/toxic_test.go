package proxy

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"

	rules "github.com/shakedown/shakedown/internal/model/toxic"
)

func TestTheTableOfToxicsMatchesToxiproxy(t *testing.T) {
	if want, got := len(toxics.ToxicRegistry), len(rules.Attributes)+1; want != got {
		t.Errorf("Toxiproxy has %d types, and the table has %d with noop", want, got)
	}
	for kind := range toxics.ToxicRegistry {
		blank := toxic{parsed: toxics.ToxicWrapper{Type: kind}}
		toxics.New(&blank.parsed)
		want, got := slices.Sorted(maps.Keys(blank.readBack().Attributes)), slices.Sorted(slices.Values(rules.Attributes[kind]))
		if !slices.Equal(want, got) {
			t.Errorf("%s: Toxiproxy has the attributes %v, and the table has %v", kind, want, got)
		}
	}
}

func TestARemovalLosesNoBytesOfAStalledReceiver(t *testing.T) {
	for kind, attributes := range map[string]map[string]int64{"bandwidth": {"rate": 1}, "latency": {"latency": 1500}, "slicer": {"average_size": 100, "delay": 100_000}} {
		synctest.Test(t, func(t *testing.T) {
			slow, err := parseToxic(*newToxic(kind, attributes))
			must(t, err)
			receiver, next := io.Pipe()
			removed, want := make(chan struct{}), strings.Repeat("0123456789", 100)
			stage := slow.stage(next, removed)
			_, _ = io.WriteString(stage, want)
			// The bubble's clock moves at once.
			time.Sleep(150 * time.Millisecond)
			close(removed)
			time.Sleep(time.Minute)
			must(t, stage.Close())
			if got, err := io.ReadAll(receiver); err != nil || string(got) != want {
				t.Errorf("%s: got %d of %d bytes, and %v", kind, len(got), len(want), err)
			}
		})
	}
}
