package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shakedown/shakedown/internal/model/field"
)

func asJSON(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func wrapped(text string) string { return regexp.MustCompile(`.{20}`).ReplaceAllString(text, "$0\n") }

func breaking(with string) func(string) string {
	return func(s string) string { return strings.ReplaceAll(s, "\n", with) }
}

var printers = []func(string) string{
	asJSON, strconv.Quote, html.EscapeString, url.QueryEscape, wrapped,
	breaking("\n    "), breaking("\r\n"), breaking(" "), breaking(""), breaking("#012"), breaking("\x1b[0m\n\x1b[31m"), breaking("\\n' +\n  '"),
	func(s string) string { return asJSON(asJSON(s)) },
	func(s string) string { return strings.ReplaceAll(asJSON(s), "/", `\/`) },
	func(s string) string { return wrapped(base64.StdEncoding.EncodeToString([]byte(s))) },
	func(s string) string { return fmt.Sprintf("% x", s) },
	func(s string) string { return fmt.Sprintf("%d", []byte(s)) },
}

// scrubInPieces does what a log does with a stream.
func scrubInPieces(s Secrets, text string, size int) (scrubbed string) {
	var held string
	for ; text != ""; text = text[min(size, len(text)):] {
		held += text[:min(size, len(text))]
		n := s.Settled(held)
		scrubbed, held = scrubbed+s.Scrub(held[:n]), held[n:]
	}
	return scrubbed + s.Scrub(held)
}

func TestSecretsOfSeveralLinesVanishHoweverTheyArePrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[G-Z]{1,3}(\n[G-Z/+"<&' ]{0,30}[G-Z]){1,4}[G-Z]{4}\n?`).Draw(t, "secret")
		text := "before\n" + printers[rapid.IntRange(0, len(printers)-1).Draw(t, "printer")](secret) + "\nafter\n"
		got := scrubInPieces(Secrets{}.With(secret), text, rapid.IntRange(1, 200).Draw(t, "piece"))
		// What may stay is the code of a last line break, or the end of base64, which depends on what follows.
		if !regexp.MustCompile(`^beforesecret.{0,3}after$`).MatchString(outlineOf(got).letters) {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

func TestEachLineOfASecretCounts(t *testing.T) {
	const key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END KEY-----\n"
	for _, secret := range []string{key, `{"private_key": ` + asJSON(key) + `}`} {
		got := Secrets{}.With(secret).Scrub("10:01 api | MIIEvQIBADANBgkq\n10:02 api | hkiG9w0BAQEFAASC\n")
		if want := "10:01 api | [secret]\n10:02 api | [secret]\n"; got != want {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestOrdinaryLinesAreNotHeldBack(t *testing.T) {
	const text = "ok  \tcourier\t0.1s\nPASS\n"
	if got := (Secrets{}).With("SSH-hunter22").Settled(text + "unfinished"); got != len(text) {
		t.Errorf("want %d bytes, got %d", len(text), got)
	}
}

func TestALineOfASecretDoesNotHideTheContractsOwnWord(t *testing.T) {
	p := Policy{Key: []byte("k"), Named: []string{"completed"}, Plain: []string{"a", "b"}, Secrets: Secrets{}.With("completed\nhunter22")}
	got := p.Fields(field.Set{"a": field.String("completed"), "b": field.String("hunter22")})
	if got["a"].Text() != "completed" || got["b"].Text() == "hunter22" {
		t.Errorf("got %v", got)
	}
}
