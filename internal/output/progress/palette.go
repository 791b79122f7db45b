package progress

import (
	"io"
	"os"
)

// A Palette colours words if the stream is a terminal.
type Palette struct{ colour bool }

// PaletteFor returns the palette for a stream. It honours NO_COLOR.
func PaletteFor(out io.Writer) Palette {
	_, isTerminal := terminal(out)
	return Palette{colour: isTerminal && os.Getenv("NO_COLOR") == ""}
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
