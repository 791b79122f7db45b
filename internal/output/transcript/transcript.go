// Package transcript prints a record of traffic in the application's own words, for a person on the run's machine.
package transcript

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/traffic"
)

type line struct {
	at    time.Time
	words string
	// took is zero for a mark.
	took time.Duration
	// parts is whether exchanges on either side of it are never folded together.
	parts bool
	more  int
}

// Of has a line for each mark and exchange, in order of time. Between two that matter, exchanges that read the same share one.
func Of(record traffic.Record) string {
	var all []line
	for _, mark := range record.Marks {
		all = append(all, line{at: mark.At, words: "-- " + mark.Words, parts: true})
	}
	for _, x := range record.Exchanges {
		all = append(all, line{at: x.At, words: words(x), took: x.Took, parts: x.Gated || x.Identity > 0})
	}
	slices.SortStableFunc(all, func(a, b line) int { return a.at.Compare(b.at) })

	var b strings.Builder
	for _, l := range fold(all) {
		fmt.Fprintf(&b, "%s  %s", l.at.UTC().Format("15:04:05.000"), redact.Line(l.words))
		if l.more > 0 {
			fmt.Fprintf(&b, " (%d times)", l.more+1)
		} else if l.took >= time.Millisecond {
			fmt.Fprintf(&b, " (%s)", l.took.Round(time.Millisecond))
		}
		b.WriteString("\n")
	}
	if record.Dropped > 0 {
		fmt.Fprintf(&b, "The record was full, and lacks %d exchanges from its middle.\n", record.Dropped)
	}
	return b.String()
}

func fold(all []line) (lines []line) {
	places := map[string]int{}
	for _, l := range all {
		if l.parts {
			clear(places)
		} else if i, seen := places[l.words]; seen {
			lines[i].more++
			continue
		}
		places[l.words], lines = len(lines), append(lines, l)
	}
	return lines
}

func words(x traffic.Exchange) string {
	text := fmt.Sprintf("%s → %s %s", x.Caller, cmp.Or(x.Callee, path.Base(x.To)), x.Title())
	if !x.OneWay {
		text += ": " + cmp.Or(x.Outcome, "no answer")
	}
	if notes := x.Notes(); len(notes) > 0 {
		text += " [" + strings.Join(notes, "; ") + "]"
	}
	return text
}
