package redact

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

const colourPattern = `\x1b\[[0-9;]{0,40}[mK]`

var (
	colour     = regexp.MustCompile(colourPattern)
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// Unicode tag characters are invisible to a person, but a coding agent reads them as text.
	tags     = &unicode.RangeTable{R32: []unicode.Range32{{Lo: 0xe0000, Hi: 0xe007f, Stride: 1}}}
	controls = []*unicode.RangeTable{unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp, tags}
)

// Printable makes text safe to display. It drops colour codes, and escapes control and bidirectional characters. It uses
// JSON's escapes, so JSON text keeps its meaning.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range lineBreaks.Replace(colour.ReplaceAllString(text, "")) {
		if r == '\n' || r == '\t' || !unicode.In(r, controls...) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Line is Printable on a single line, so that untrusted text cannot forge a line of our output.
func Line(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

// Escape writes every unprintable character as a Go escape, line breaks and colour codes included. Unlike Line, it
// drops nothing, so a reader can see exactly what a file holds.
func Escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Shorten cuts text to at most limit characters, and marks a cut with an ellipsis.
func Shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
