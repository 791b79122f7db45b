package report

import (
	"regexp"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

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
		d.blockf("> **%s.** %s", c.Name, c.Meaning)
	}
}

func badge(s status) string {
	if s <= inconclusive {
		return s.Sign() + " **" + s.String() + "**"
	}
	return s.Sign() + " " + s.String()
}
