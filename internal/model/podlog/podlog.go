// Package podlog puts the output of a namespace's containers into one order of time. It is the application's own, so
// it stays on the run's machine.
package podlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/redact"
)

// A log keeps its first lines, which show how the container started, and its last.
const (
	firstLines = 200
	lastLines  = 800
	longest    = 4 << 10
)

// A Log is the output of one run of a container, or the harness's own notes.
type Log struct {
	Source string
	// Crashed is the container's ID, if it crashed.
	Crashed string
	lines   []line
	dropped int
}

type line struct {
	at           time.Time
	source, text string
}

// Add appends a line. One that is too long is left out whole, since half of a secret would get past scrubbing.
func (l *Log) Add(at time.Time, text string) {
	if len(text) > longest {
		text = fmt.Sprintf("[a line of %d bytes]", len(text))
	}
	if l.lines = append(l.lines, line{at: at, text: text}); len(l.lines) > firstLines+lastLines {
		l.lines, l.dropped = slices.Delete(l.lines, firstLines, firstLines+1), l.dropped+1
	}
}

// Copy returns a log that later lines do not change.
func (l Log) Copy() Log {
	l.lines = slices.Clone(l.lines)
	return l
}

// Scrubbed returns a copy with no secret in it, not even one that spans several lines.
func (l Log) Scrubbed(secrets redact.Secrets) Log {
	l = l.Copy()
	texts := make([]string, len(l.lines))
	for i, line := range l.lines {
		texts[i] = strings.ReplaceAll(line.text, "\n", " ")
	}
	for i, text := range secrets.ScrubLines(texts) {
		l.lines[i].text = text
	}
	return l
}

// Tail returns the last lines.
func (l Log) Tail(n int) string {
	var text strings.Builder
	for _, line := range l.lines[max(0, len(l.lines)-n):] {
		text.WriteString(line.text + "\n")
	}
	return text.String()
}

// Merge gives each line its time and its source.
func Merge(logs []Log) string {
	var all []line
	for _, l := range logs {
		for i, line := range l.lines {
			if line.source = l.Source; i == firstLines && l.dropped > 0 {
				gap := line
				gap.text = fmt.Sprintf("[%d lines left out]", l.dropped)
				all = append(all, gap)
			}
			all = append(all, line)
		}
	}
	slices.SortStableFunc(all, func(a, b line) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, line := range all {
		fmt.Fprintf(&text, "%s %s | %s\n", line.at.UTC().Format("15:04:05.000"), line.source, redact.Escape(strings.ReplaceAll(redact.Printable(line.text), "\t", "    ")))
	}
	return text.String()
}

var failedExit = regexp.MustCompile(`^\[exited with code [1-9]`)

// LastWords takes merged logs, and gives the last lines of each container that failed, once for each container's name.
func LastWords(merged string) string {
	const mostLines, mostContainers = 6, 4
	lines, words, told := map[string][]string{}, "", map[string]bool{}
	for line := range strings.Lines(merged) {
		head, text, _ := strings.Cut(line, " | ")
		_, source, _ := strings.Cut(head, " ")
		lines[source] = append(lines[source], text)
		if _, container, _ := strings.Cut(source, "/"); failedExit.MatchString(text) && !told[container] && len(told) < mostContainers {
			told[container] = true
			words += source + " said:\n  " + strings.Join(lines[source][max(0, len(lines[source])-mostLines):], "  ")
		}
	}
	return words
}
