package redact

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shakedown/shakedown/internal/model/field"
)

func TestWhatStays(t *testing.T) {
	p := Policy{Key: []byte("k"), Named: []string{"all done", "hunter22"}, Plain: []string{"status"}, Secrets: Secrets{}.With("hunter22")}
	for _, c := range []struct {
		name, text string
		stays      bool
	}{
		{"note", "all done", true},
		{"note", "running", false},
		{"status", "running", true},
		{"status", "http://db/x", false},
		{"status", "two words", false},
		{"status", strings.Repeat("a", 33), false},
		{"status", "x-hunter22", false},
		{"note", "hunter22", false},
	} {
		got := p.Fields(field.Set{c.name: field.String(c.text)})[c.name].Text()
		if (got == c.text) != c.stays || !p.Matches(got, c.text) {
			t.Errorf("%s = %q became %q", c.name, c.text, got)
		}
	}
}

func TestStringsVanishAndStayComparable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`canary[a-z /:]{0,20}`)
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		nested, _ := field.Of(map[string]any{a: []any{b, 1, map[string]string{b: a}}})
		got := Policy{Key: []byte("k")}.Fields(field.Set{"a": field.String(a), "b": field.String(b), "nested": nested})
		if strings.Contains(got["nested"].String()+got["a"].String(), "canary") {
			t.Fatalf("leaked: %v", got)
		}
		if got["a"].Equal(got["b"]) != (a == b) {
			t.Fatalf("equality changed: %v", got)
		}
		if other := (Policy{Key: []byte("other")}).Fields(field.Set{"a": field.String(a)}); other["a"].Equal(got["a"]) {
			t.Fatal("the hash does not depend on the key")
		}
	})
}

func TestEncodedSecretsAreFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z0-9/+ ?~]{6,30}`).Draw(t, "secret")
		text := rapid.StringMatching(`[a-z:]{0,7}`).Draw(t, "before") + secret + rapid.StringMatching(`[a-z]{0,4}`).Draw(t, "after")
		s := Secrets{}.With(secret)
		for _, form := range []string{text, url.QueryEscape(text), base64.StdEncoding.EncodeToString([]byte(text)), base64.URLEncoding.EncodeToString([]byte(text))} {
			if !s.In(form) || s.In(s.Scrub(form)) {
				t.Fatalf("%q survives in %q", secret, s.Scrub(form))
			}
		}
	})
}
