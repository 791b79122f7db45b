// Package progress shows a run as it goes: one plain line for each event in a pipe, and a live view on a terminal.
package progress

import (
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/redact"
)

// A Display writes to one stream. It is not safe for concurrent use.
type Display struct {
	out io.Writer
	// size is nil unless the stream is a terminal.
	size    func() (width, height int)
	palette Palette
	// open holds the stages and experiments that have started and not ended.
	open []row
	// drawn is how many live lines must be erased before anything else is written.
	drawn int
}

type row struct {
	api.Event
	since time.Time
}

// New makes a display.
func New(out io.Writer) *Display {
	out = unwrap(out)
	d := &Display{out: out, palette: PaletteFor(out)}
	if file, ok := terminal(out); ok {
		d.size = func() (int, int) {
			if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
				return width, height
			}
			return 80, 24
		}
	}
	return d
}

// Show adds events, and draws the live view again.
func (d *Display) Show(events []api.Event) {
	d.Clear()
	for _, event := range events {
		i := slices.IndexFunc(d.open, func(r row) bool { return name(r.Event) == name(event) })
		if i < 0 {
			i, d.open = len(d.open), append(d.open, row{since: event.At})
		}
		d.open[i].Event = event
		if event.Ends() || d.size == nil {
			fmt.Fprintln(d.out, d.line(d.open[i], event.At))
		}
		if event.Ends() {
			d.open = slices.Delete(d.open, i, i+1)
		}
	}
	if d.size != nil {
		width, height := d.size()
		for _, r := range d.open[:min(len(d.open), max(1, height-2))] {
			line := []rune(d.line(r, time.Now()))
			fmt.Fprintln(d.out, string(line[:min(len(line), width-1)]))
			d.drawn++
		}
	}
}

// Drop takes an event's row out of the live view, for work that ends with no verdict.
func (d *Display) Drop(event api.Event) {
	d.open = slices.DeleteFunc(d.open, func(r row) bool { return name(r.Event) == name(event) })
}

// Say writes a line above the live view.
func (d *Display) Say(format string, args ...any) {
	d.Clear()
	fmt.Fprintln(d.out, redact.Printable(fmt.Sprintf(format, args...)))
}

// Clear erases the live view.
func (d *Display) Clear() {
	if d.drawn > 0 {
		fmt.Fprintf(d.out, "\x1b[%dA\x1b[J", d.drawn)
		d.drawn = 0
	}
}

func (d *Display) line(r row, now time.Time) string {
	text := fmt.Sprintf("%-33s %s", name(r.Event), d.palette.State(redact.Line(r.State)))
	if d.size != nil {
		text = Mark(r.State) + " " + text
	}
	if r.State != api.Skipped && (r.Ends() || d.size != nil) {
		text += fmt.Sprintf(" %.1fs", max(0, now.Sub(r.since).Seconds()))
	}
	if r.Detail != "" {
		text += "  " + redact.Line(r.Detail)
	}
	return text
}

func name(e api.Event) string {
	return redact.Line(string(e.Stage) + " " + e.Experiment)
}
