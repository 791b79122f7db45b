package progress

import (
	"fmt"
	"io"

	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Sanitize wraps a stream so that nothing written to it can steer a terminal. Only this package writes past
// the guard, for its own colours and cursor movements.
func Sanitize(out io.Writer) io.Writer { return guarded{out} }

type guarded struct{ raw io.Writer }

func (g guarded) Write(p []byte) (int, error) {
	if _, err := io.WriteString(g.raw, redact.Printable(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

func unguarded(out io.Writer) io.Writer {
	if g, isGuarded := out.(guarded); isGuarded {
		return g.raw
	}
	return out
}

// Conclude writes the line that gives a verdict, in its colour.
func Conclude(out io.Writer, v verdict.Verdict, format string, args ...any) {
	out = unguarded(out)
	fmt.Fprintf(out, "%s: %s\n", PaletteFor(out).State(v.String()), redact.Line(fmt.Sprintf(format, args...)))
}
