package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
)

const hashNote = "A value written as # and 12 hex digits is a keyed hash of a string from the application: equal hashes mean equal strings."

// clip makes untrusted text a single line of at most limit characters.
func clip(text string, limit int) string { return redact.Shorten(redact.Line(text), limit) }

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// Plural writes a count with its noun: "1 scenario", "2 scenarios".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func short(commit string) string { return fmt.Sprintf("%.12s", commit) }

func span(d time.Duration) string {
	switch seconds := int(d / time.Second); {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	}
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// head returns the first items, and how many it left out.
func head[T any](items []T, limit int) (first []T, more int) {
	n := min(len(items), limit)
	return items[:n], len(items) - n
}

// A document is text that is written line by line.
type document struct{ bytes.Buffer }

func (d *document) linef(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

// blockf writes a line that has an empty one before it.
func (d *document) blockf(format string, args ...any) { d.linef("\n"+format, args...) }

const maxText = 300

// plainWord matches what no Markdown dialect takes for markup, an address, a mention or a reference.
var plainWord = regexp.MustCompile(`^\(?(\pL[\pL\pN]*(['’/-]\pL+)*|\pN+(\.\pN+)?\pL*)\)?[.,;:!?…]?$`)

var listMarker = regexp.MustCompile(`^\d+[.)]$`)

// code formats untrusted text as a code span. Backslash escapes are not enough, because GitHub looks for mentions,
// references and addresses after it has removed them.
func code(text string) string {
	text = clip(text, maxText)
	if text == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// prose formats an untrusted sentence, putting any words that could be markup in code spans.
func prose(text string) string {
	var words, odd []string
	flush := func() {
		if len(odd) > 0 {
			words, odd = append(words, code(strings.Join(odd, " "))), nil
		}
	}
	for word := range strings.FieldsSeq(clip(text, maxText)) {
		if !plainWord.MatchString(word) || len(words) == 0 && listMarker.MatchString(word) {
			odd = append(odd, word)
			continue
		}
		flush()
		words = append(words, word)
	}
	flush()
	return strings.Join(words, " ")
}

// Markdown splits a table at each | before it reads code spans. Dialects disagree about a | after two backslashes, so
// that sequence is never written.
var bars = strings.NewReplacer(`\|`, `\ \|`, `|`, `\|`)

func (d *document) table(headings ...string) {
	d.linef("")
	d.row(headings...)
	d.linef("|%s", strings.Repeat(" --- |", len(headings)))
}

func (d *document) row(cells ...string) {
	for _, cell := range cells {
		d.WriteString("| " + bars.Replace(cell) + " ")
	}
	d.linef("|")
}

func (d *document) caveats(run evidence.Run) {
	for _, c := range caveats(run) {
		d.blockf("> **%s.** %s", c.Name, prose(c.Meaning))
	}
}

func badge(s status) string {
	if s <= inconclusive {
		return s.Sign() + " **" + s.String() + "**"
	}
	return s.Sign() + " " + s.String()
}
