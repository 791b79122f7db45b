package redact

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[31mred\x1b[0m\r\n\tnext\rlast": "red\n\tnext\nlast",
		"\x1b]0;title\x07\u009b2J\x7f":       `\u001b]0;title\u0007\u009b2J\u007f`,
		"a\u202eb\u2067c\u200fd\u2028":       `a\u202eb\u2067c\u200fd\u2028`,
		"\U000e0041\xff":                     `\udb40\udc41` + "\ufffd",
		"שלום, 世界 é":                         "שלום, 世界 é",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q: want %q, got %q", text, want, got)
		}
	}
}

func TestPrintableJSONMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("a\\\"[m\x1b\r\x7f\u009b\u202e\U000e0041"))).Draw(t, "text")
		var got string
		if err := json.Unmarshal([]byte(Printable(asJSON(text))), &got); err != nil || got != text {
			t.Fatalf("got %q and %v", got, err)
		}
	})
}
