package redact

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
)

const colourPattern = `\x1b\[[0-9;]{0,40}[mK]`

var (
	colour     = regexp.MustCompile(colourPattern)
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// Tag characters are invisible to a person, and yet spell words to a coding agent.
	tags     = &unicode.RangeTable{R32: []unicode.Range32{{Lo: 0xe0000, Hi: 0xe007f, Stride: 1}}}
	steering = []*unicode.RangeTable{unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp, tags}
)

// Printable makes text fit to show. It drops colours, and spells out the characters that would steer a
// terminal or reorder their neighbours. It spells them as JSON does, so JSON keeps its meaning.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range lineBreaks.Replace(colour.ReplaceAllString(text, "")) {
		if r == '\n' || r == '\t' || !unicode.In(r, steering...) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Line is Printable for text that must not start a line, and so pass for one of ours.
func Line(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

// Shorten cuts text to at most limit characters, and marks a cut with an ellipsis.
func Shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
