// Package progress shows a run as it goes: one plain line for each event in a pipe, and a live view on a terminal.
package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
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
	text := fmt.Sprintf("%-33s %s", name(r.Event), d.palette.State(redact.Line(r.Words())))
	if d.size != nil {
		text = Mark(r.State) + " " + text
	}
	if r.State != api.Skipped && r.State != api.HandedOver && (r.Ends() || d.size != nil) {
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

// A Palette colours words if the stream is a terminal.
type Palette struct{ colour bool }

// PaletteFor returns the palette for a stream. It honours NO_COLOR.
func PaletteFor(out io.Writer) Palette {
	_, isTerminal := terminal(out)
	return Palette{colour: isTerminal && os.Getenv("NO_COLOR") == ""}
}

func terminal(out io.Writer) (*os.File, bool) {
	file, isFile := out.(*os.File)
	return file, isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

var looks = map[string]struct{ mark, colour string }{
	"passed":       {"✓", "32"},
	"failed":       {"✗", "31"},
	"inconclusive": {"?", "33"},
	"refused":      {"!", "35"},
	"skipped":      {"-", "2"},
}

// State colours a verdict, and leaves any other word as it is.
func (p Palette) State(word string) string {
	if look, known := looks[word]; known && p.colour {
		return "\x1b[" + look.colour + "m" + word + "\x1b[0m"
	}
	return word
}

// Mark is a state's symbol.
func Mark(state string) string {
	if look, known := looks[state]; known {
		return look.mark
	}
	return "·"
}

// Sanitize wraps a stream so that control characters are escaped. Only this package's own colours and cursor moves pass.
func Sanitize(out io.Writer) io.Writer { return sanitizer{out} }

type sanitizer struct{ raw io.Writer }

func (g sanitizer) Write(p []byte) (int, error) {
	if _, err := io.WriteString(g.raw, redact.Printable(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

func unwrap(out io.Writer) io.Writer {
	if g, wrapped := out.(sanitizer); wrapped {
		return g.raw
	}
	return out
}

// Conclude writes the line that gives a verdict, in its colour.
func Conclude(out io.Writer, v verdict.Verdict, format string, args ...any) {
	out = unwrap(out)
	fmt.Fprintf(out, "%s: %s\n", PaletteFor(out).State(v.String()), redact.Line(fmt.Sprintf(format, args...)))
}
