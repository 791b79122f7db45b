package progress

import (
	"fmt"
	"io"

	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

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
