package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// Masking a shorter value, such as the user name "app", would hide ordinary words and protect nothing.
	shortestSecret = 6
	// A shorter prefix of a secret would match the end of too many ordinary lines, and reveals nothing.
	shortestBeginning = 4
)

// Secrets are known values that may appear nowhere: plain, escaped or encoded, whole or line by line.
type Secrets struct {
	// forms are the values and their encodings. lines are their single lines, since a logger may separate those.
	forms, lines []string
	outlines     []secretOutline
}

type secretOutline struct {
	letters string
	// beginning is the shortest prefix at the end of a line that is treated as the start of this secret.
	beginning int
}

// A value that is itself JSON may hold another, such as a private key, with escaped line breaks.
var lineBreak = regexp.MustCompile(`[\r\n]|\\n`)

// With returns a copy that also knows these values.
func (s Secrets) With(values ...string) Secrets {
	var forms, lines []string
	for _, value := range values {
		forms = slices.Concat(forms, formsOf(value), formsOf(strings.TrimSpace(value)))
		for _, line := range lineBreak.Split(value, -1) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				lines = append(lines, line)
			}
		}
	}
	outlines := slices.Clone(s.outlines)
	for _, text := range slices.Concat(forms, lines) {
		if letters := outlineOf(text).letters; len(letters) >= shortestSecret {
			first, _, _ := strings.Cut(text, "\n")
			outlines = append(outlines, secretOutline{letters, min(max(len(outlineOf(first).letters), 1), shortestBeginning)})
		}
	}
	slices.SortFunc(outlines, func(a, b secretOutline) int {
		return cmp.Or(strings.Compare(a.letters, b.letters), a.beginning-b.beginning)
	})
	return Secrets{forms: union(s.forms, forms), lines: union(s.lines, lines), outlines: slices.Compact(outlines)}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func formsOf(value string) []string {
	if len(value) < shortestSecret {
		return nil
	}
	forms := []string{value, url.QueryEscape(value), url.PathEscape(value), fmt.Sprintf("%d", []byte(value))}
	digits := hex.EncodeToString([]byte(value))
	asJSON, _ := json.Marshal(value)
	for _, quoted := range []string{string(asJSON), strconv.Quote(value), strconv.QuoteToASCII(value)} {
		forms = append(forms, quoted[1:len(quoted)-1])
	}
	return slices.Concat(forms, []string{digits, strings.ToUpper(digits)}, base64Forms(value))
}

// base64Forms covers a value anywhere inside longer encoded text, as in Basic authentication: at each of
// the three alignments, it keeps the characters that depend on the value alone.
func base64Forms(value string) []string {
	var forms []string
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for shift := range 3 {
			text := encoding.EncodeToString(append(make([]byte, shift), value...))
			forms = append(forms, text[(shift*8+5)/6:(shift+len(value))*8/6])
		}
	}
	return forms
}

// In reports whether the text holds a secret, or a line of one.
func (s Secrets) In(text string) bool { return len(s.find(text)) > 0 }

// wholeIn is like In, but ignores single lines. A secret may be a settings file, whose lines are ordinary words.
func (s Secrets) wholeIn(text string) bool {
	return slices.ContainsFunc(s.forms, func(form string) bool { return strings.Contains(text, form) })
}

// Scrub replaces every secret in the text.
func (s Secrets) Scrub(text string) string {
	return s.replace(text, func(string) string { return "" })
}

// ScrubLines is Scrub for the text that some lines make together. It returns as many lines as it is given.
func (s Secrets) ScrubLines(lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	breaks := func(secret string) string { return strings.Repeat("\n", strings.Count(secret, "\n")) }
	return strings.Split(s.replace(strings.Join(lines, "\n"), breaks), "\n")
}

// replace masks each secret, and adds what keep wants left of it.
func (s Secrets) replace(text string, keep func(secret string) string) string {
	var out strings.Builder
	done := 0
	for _, found := range s.find(text) {
		if found.from >= done {
			out.WriteString(text[done:found.from] + "[secret]")
		}
		if found.to > done {
			out.WriteString(keep(text[max(done, found.from):found.to]))
			done = found.to
		}
	}
	return out.String() + text[done:]
}

// Settled returns how many bytes of a stream are safe to scrub and write now. That is its complete lines, up to the
// first that may hold the start of an unfinished secret.
func (s Secrets) Settled(text string) int {
	lineOf := func(offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }
	end := lineOf(len(text))
	text = text[:end]
	seen := outlineOf(text)
	for _, secret := range s.outlines {
		for i := max(len(seen.letters)-len(secret.letters)+1, 0); i <= len(seen.letters)-secret.beginning; i++ {
			if strings.HasPrefix(secret.letters, seen.letters[i:]) {
				end = min(end, lineOf(seen.offsets[i]))
				break
			}
		}
	}
	for _, found := range slices.Backward(s.find(text)) {
		if found.from < end && end < found.to {
			end = lineOf(found.from)
		}
	}
	return end
}

// A span is a part of a text, in bytes.
type span struct{ from, to int }

// find returns the places of all secrets in the text, ordered by start. They may overlap.
func (s Secrets) find(text string) []span {
	var spans []span
	for _, exact := range slices.Concat(s.forms, s.lines) {
		spans = append(spans, occurrences(text, exact)...)
	}
	seen := outlineOf(text)
	for _, secret := range s.outlines {
		for _, found := range occurrences(seen.letters, secret.letters) {
			spans = append(spans, span{seen.offsets[found.from], seen.offsets[found.to-1] + 1})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	return spans
}

func occurrences(text, part string) (spans []span) {
	for done := 0; ; done += len(part) {
		i := strings.Index(text[done:], part)
		if i < 0 {
			return spans
		}
		done += i
		spans = append(spans, span{done, done + len(part)})
	}
}

// An outline is the ASCII letters and digits of a text, without those in escape sequences. Quoting, escaping, indenting
// or wrapping a value does not change its outline, so a secret can be found in any of those forms.
type outline struct {
	letters string
	// offsets holds each letter's place in the text.
	offsets []int
}

// escape matches those of JSON and most languages, of URLs, of HTML, of syslog, and of terminals.
var escape = regexp.MustCompile(`^(?:\\(?:[bfnrt]|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[0-3][0-7]{2})` +
	`|%(?:25){0,3}[[:xdigit:]]{2}|&(?:amp|lt|gt|quot|apos|#x?[[:xdigit:]]{1,6});|#01[125]|` + colourPattern + `)`)

func outlineOf(text string) outline {
	const longestEscape = 48
	var letters strings.Builder
	var offsets []int
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case '0' <= c && c <= '9', 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
			letters.WriteByte(c)
			offsets = append(offsets, i)
		case strings.IndexByte("\\%&#\x1b", c) >= 0:
			i += max(len(escape.FindString(text[i:min(i+longestEscape, len(text))]))-1, 0)
		}
	}
	return outline{letters.String(), offsets}
}
