package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/redact"
)

func TestLongOutputIsCutBetweenLines(t *testing.T) {
	const line = "token hunter22\n"
	var got strings.Builder
	output := newBounded(&got)
	for piece := range slices.Chunk([]byte(strings.Repeat(line, 200_000)), 1000) {
		_, _ = output.Write(piece)
	}
	output.flush()
	leftOut := (200_000 - strings.Count(got.String(), line)) * len(line)
	if rest := strings.ReplaceAll(got.String(), line, ""); rest != fmt.Sprintf("[%d bytes left out]\n", leftOut) {
		t.Errorf("besides whole lines, got %q", rest)
	}
}

func TestAFailedTestsNameHoldsNoPartOfASecret(t *testing.T) {
	scanner := testScanner{secrets: redact.Secrets{}.With("hunter22+more")}
	_, _ = scanner.Write([]byte("--- FAIL: TestLogin/hunter22+more (0.1s)\n"))
	if got := scanner.finish(); !slices.Equal(got, []string{"TestLogin/"}) {
		t.Errorf("got %q", got)
	}
}
