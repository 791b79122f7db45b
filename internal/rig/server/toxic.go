package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/model/toxic"
	"github.com/shakedown/shakedown/internal/rig"
)

const resetPeer = "reset_peer"

// resetToxic wraps Toxiproxy's type so that Toxiproxy does not recognise it. Toxiproxy would reset only new
// connections and close existing ones normally, whereas an outlet resets both.
type resetToxic struct{ toxics.ResetToxic }

func init() { toxics.Register(resetPeer, new(resetToxic)) }

// checkToxic refuses what Toxiproxy would silently ignore, or crash on.
func checkToxic(t rig.Toxic) error {
	problems := toxic.Check(t.Type, t.Stream, float64(t.Toxicity), t.Attributes)
	switch {
	case t.Name == "":
		return rig.Problemf(rig.Invalid, "a toxic needs a name")
	case len(problems) == 0:
		return nil
	case problems[0].Choices != nil:
		return rig.Problemf(rig.Invalid, "%s; choose from %s", problems[0].Message, strings.Join(problems[0].Choices, ", "))
	}
	return rig.Problemf(rig.Invalid, "%s", problems[0].Message)
}

// A liveToxic is a toxic on a link, with the connections that it was put on.
type liveToxic struct {
	rig.Toxic
	direction stream.Direction
	// alwaysOn is the toxic as JSON, with a toxicity of 1.
	alwaysOn []byte
	removed  chan struct{}

	exposed map[*session]*exposure
	impact  rig.Impact
}

// choose decides at random, once for each connection, whether the toxic applies. Toxiproxy does not report its
// own choice, and would choose again whenever another toxic was added or removed.
func (t *liveToxic) choose() bool {
	chosen := rand.Float32() < t.Toxicity
	if !chosen {
		t.impact.Spared++
	}
	return chosen
}

func (t *liveToxic) addTo(s *session) bool {
	_, err := s.chains.AddToxicJson(bytes.NewReader(t.alwaysOn))
	return err == nil
}

// parseToxic has Toxiproxy accept a toxic before any connection gets it.
func (l *link) parseToxic(t rig.Toxic) (*liveToxic, error) {
	if err := checkToxic(t); err != nil {
		return nil, err
	}
	if t.Attributes == nil {
		t.Attributes = map[string]int64{} // Toxiproxy would take null for the toxic itself, and crash
	}
	text, _ := json.Marshal(t) // strings and numbers in range always encode
	parsed, err := l.parsed.AddToxicJson(bytes.NewReader(text))
	if err != nil {
		return nil, rig.Problemf(rig.Invalid, "the proxy refused the toxic: %v", err)
	}
	live := &liveToxic{Toxic: t, direction: parsed.Direction, removed: make(chan struct{}), exposed: map[*session]*exposure{}}
	t.Toxicity = 1
	live.alwaysOn, _ = json.Marshal(t)
	return live, nil
}

func (l *link) addToxic(asked rig.Toxic) (*liveToxic, error) {
	t, err := l.parseToxic(asked)
	if err != nil {
		return nil, err
	}
	var adding sync.WaitGroup
	l.mu.Lock()
	l.toxics = append(l.toxics, t)
	for s := range l.sessions {
		if !t.choose() {
			continue
		}
		adding.Go(func() {
			// Counting starts once the toxic is in the chain, so that no byte counts which got ahead of it.
			if t.addTo(s) {
				l.mu.Lock()
				defer l.mu.Unlock()
				t.exposed[s] = new(exposure)
			}
		})
	}
	l.mu.Unlock()
	adding.Wait()
	return t, nil
}

func (l *link) removeToxic(t *liveToxic) error {
	var removing errgroup.Group
	l.mu.Lock()
	l.toxics = slices.DeleteFunc(l.toxics, func(other *liveToxic) bool { return other == t })
	t.impact.Freed += t.hanging()
	for s := range t.exposed {
		removing.Go(func() error { return s.chains.RemoveToxic(context.Background(), t.Name) })
	}
	clear(t.exposed)
	l.mu.Unlock()
	if err := errors.Join(removing.Wait(), l.parsed.RemoveToxic(context.Background(), t.Name)); err != nil {
		return fmt.Errorf("remove the toxic: %w", err)
	}
	close(t.removed)
	return nil
}

func (l *link) impactOf(t *liveToxic) rig.Impact {
	l.mu.Lock()
	defer l.mu.Unlock()
	return t.impact
}

// readBack describes toxics as Toxiproxy holds them, rather than as our own records do.
func readBack(parsed ...toxics.Toxic) (all []rig.Toxic, err error) {
	text, err := json.Marshal(parsed)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		return nil, fmt.Errorf("read a toxic back: %w", err)
	}
	return all, nil
}
