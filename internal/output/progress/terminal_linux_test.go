package progress

import (
	"os"
	"strings"
	"testing"
)

func TestColourNeedsATerminalAndNoNoColor(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = screen.Close() }()
	t.Setenv("TERM", "xterm")
	for noColor, want := range map[string]string{"": "\x1b[31mfailed\x1b[0m", "1": "failed"} {
		t.Setenv("NO_COLOR", noColor)
		if got := PaletteFor(screen).State("failed"); got != want {
			t.Errorf("NO_COLOR=%s: want %q, got %q", noColor, want, got)
		}
		if got := PaletteFor(&strings.Builder{}).State("failed"); got != "failed" {
			t.Errorf("a pipe got %q", got)
		}
	}
}
