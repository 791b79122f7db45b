package podlog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/redact"
)

func TestLogsAreMergedBoundedAndScrubbed(t *testing.T) {
	at := func(ms int) time.Time { return time.UnixMilli(int64(ms)) }
	chatty, quiet := Log{Source: "api"}, Log{Source: "worker"}
	for i := range 5000 {
		chatty.Add(at(2*i), fmt.Sprint("line ", i))
	}
	for _, text := range []string{"key: first-half-of-it", "second-half-of-it", "\x1b[31mred", strings.Repeat("x", 5000)} {
		quiet.Add(at(1), text)
	}
	secrets := redact.Secrets{}.With("first-half-of-it\nsecond-half-of-it")
	text := Merge([]Log{chatty, quiet.Scrubbed(secrets)})

	lines := strings.Split(strings.TrimSpace(text), "\n")
	if len(lines) != 1005 || lines[0] != "00:00:00.000 api | line 0" || lines[3] != "00:00:00.001 worker | red" || lines[1004] != "00:00:09.998 api | line 4999" {
		t.Errorf("got %d lines: %q … %q", len(lines), lines[:5], lines[len(lines)-1])
	}
	if strings.Contains(text, "half") || !strings.Contains(text, "[4000 lines left out]") || !strings.Contains(text, "[a line of 5000 bytes]") {
		t.Errorf("got %.400s", text)
	}
}

func TestLastWordsAreThoseOfAContainerThatFailed(t *testing.T) {
	merged := "1 web-a/web | no database\n2 job-a/job | done\n3 job-a/job | [exited with code 0: Completed]\n" +
		"4 web-a/web | [exited with code 1: Error]\n5 web-b/web | [exited with code 1: Error]\n"
	if got := LastWords(merged); got != "web-a/web said:\n  no database\n  [exited with code 1: Error]\n" {
		t.Errorf("got %q", got)
	}
}
