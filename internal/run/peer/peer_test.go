package peer

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func machine(t *testing.T, invitation *api.Invitation) (*store.Run, Identity) {
	s := &store.Store{Home: home.Home{Dir: t.TempDir()}}
	must(t, s.Claim(store.Claim{Run: "shop-1", Invitation: invitation}))
	run, err := s.Lookup("shop-1")
	must(t, err)
	must(t, os.MkdirAll(run.Path("work"), 0o700))
	identity, err := Identify(s.Home)
	must(t, err)
	return run, identity
}

func TestOnlyAnAdmittedAssistantAndTheRealLeadTalk(t *testing.T) {
	led, identity := machine(t, nil)
	tarball := filepath.Join(t.TempDir(), "shop.tar")
	must(t, os.WriteFile(tarball, []byte("layers"), 0o600))
	must(t, commit.Built(led).Save(commit.Images{Images: map[string]image.Built{"shop": {Image: manifest.Image{Tarball: tarball}}}}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer Lead{Store: led.Store, Trial: func(context.Context, string, int) ([]byte, error) { return []byte("name: trial"), nil }}.Serve(listener, identity)()

	run, own := machine(t, &api.Invitation{Lead: api.Peer{Address: listener.Addr().String(), Key: identity.Key()}})
	assistant, trial := Assistant{run}, api.ExperimentID{Scenario: api.TrialName(4)}
	must(t, run.Record(trial).Save(&evidence.Record{Samples: 7}))
	for _, err := range []error{assistant.FetchCandidate(t.Context()), assistant.HandIn(t.Context(), trial)} {
		if err == nil || !strings.Contains(err.Error(), "403") {
			t.Errorf("a stranger got %v", err)
		}
	}

	must(t, led.AdmitAssistant(own.Key()))
	must(t, assistant.FetchCandidate(t.Context()))
	must(t, assistant.HandIn(t.Context(), trial))
	built, err := commit.Built(run).Require()
	must(t, err)
	layers, _ := os.ReadFile(built.Images["shop"].Tarball)
	if record, _, _ := led.Record(trial).Load(); string(layers) != "layers" || built.Images["shop"].Tarball == tarball || record.Samples != 7 {
		t.Errorf("got %q in %+v, and %+v", layers, built, record)
	}

	run.Invitation.Lead.Key = own.Key()
	if _, err := assistant.Trial(t.Context(), 5); err == nil || !strings.Contains(err.Error(), "another worker answers") {
		t.Errorf("an impostor was believed: %v", err)
	}
}
