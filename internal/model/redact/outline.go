package redact

import (
	"regexp"
	"strings"
)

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
