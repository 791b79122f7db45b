package server

import (
	"maps"
	"slices"
	"testing"

	"github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/shakedown/shakedown/internal/model/toxic"
)

func TestTheTableOfToxicsMatchesToxiproxy(t *testing.T) {
	if want, got := len(toxics.ToxicRegistry), len(toxic.Attributes)+1; want != got {
		t.Errorf("Toxiproxy has %d types, and the table has %d with noop", want, got)
	}
	for kind := range toxics.ToxicRegistry {
		blank := &toxics.ToxicWrapper{Type: kind}
		toxics.New(blank)
		described, err := readBack(blank)
		must(t, err)
		want, got := slices.Sorted(maps.Keys(described[0].Attributes)), slices.Sorted(slices.Values(toxic.Attributes[kind]))
		if !slices.Equal(want, got) {
			t.Errorf("%s: Toxiproxy has the attributes %v, and the table has %v", kind, want, got)
		}
	}
}
