package main

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

func TestNoTextSteersTheTerminal(t *testing.T) {
	const steering, spelled = "\x1b]0;x\x07\u202e", `\u001b]0;x\u0007\u202e`
	h := home.Home{Dir: t.TempDir()}
	t.Setenv(home.Variable, h.Dir)
	harness.Must(t, disk.Save(h.Path("runs", "relay-1", "claim.json"), store.Claim{Run: "relay-1"}))
	harness.Must(t, disk.Write(h.Path("runs", "relay-1", "logs", "ci.log"), []byte(steering)))
	for _, id := range []string{"relay-1", steering} {
		var output strings.Builder
		if run(t.Context(), []string{"logs", id}, nil, &output, &output); !strings.Contains(output.String(), spelled) {
			t.Errorf("%q: got %q", id, &output)
		}
	}
}
