package progress

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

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
