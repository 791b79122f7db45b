package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/redact"
)

const (
	headBytes = 512 << 10
	tailBytes = 512 << 10
	lineEnds  = "\r\n"
)

// bounded writes the head of a stream at once, and its tail when flushed. It cuts only between lines, since half
// of a secret would get past scrubbing. It never fails, because a log that cannot be written must not change a
// command's result.
type bounded struct {
	to            io.Writer
	total, passed int64
	// tail is the end of what has not been passed on.
	tail []byte
}

func newBounded(to io.Writer) *bounded { return &bounded{to: cmp.Or(to, io.Discard)} }

func (b *bounded) Write(p []byte) (int, error) {
	room := min(int64(len(p)), max(0, headBytes-b.total))
	b.total += int64(len(p))
	end := bytes.LastIndexAny(p[:room], lineEnds) + 1
	if end > 0 {
		lines := append(b.tail, p[:end]...)
		_, _ = b.to.Write(lines)
		b.passed, b.tail = b.passed+int64(len(lines)), nil
	}
	b.tail = append(b.tail, p[end:]...)
	if len(b.tail) > headBytes+2*tailBytes {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-tailBytes:]...)
	}
	return len(p), nil
}

func (b *bounded) flush() {
	if b.total > headBytes+tailBytes {
		last := b.tail[len(b.tail)-tailBytes:]
		if i := bytes.IndexAny(last, lineEnds); i >= 0 {
			b.tail = last[i+1:]
		} else {
			b.tail = nil
		}
		_, _ = fmt.Fprintf(b.to, "[%d bytes left out]\n", b.total-b.passed-int64(len(b.tail)))
	}
	if len(b.tail) > 0 {
		_, _ = b.to.Write(b.tail)
	}
}

const (
	maxFailedTests = 20
	maxTestName    = 100
	maxLine        = 1024
)

var (
	failureLines = []*regexp.Regexp{
		regexp.MustCompile(`^\s*--- FAIL: (\S+)`),                           // go test
		regexp.MustCompile(`^\{.*"Action":"fail".*"Test":"([^"]+)"`),        // go test -json
		regexp.MustCompile(`^(?:FAILED|ERROR) (\S+\.py(?:::\S+)?)`),         // pytest's summary
		regexp.MustCompile(`^(\S+\.py::\S+) (?:FAILED|ERROR)\b`),            // pytest -v
		regexp.MustCompile(`^test (\S+) (?:- should panic )?\.\.\. FAILED`), // cargo test
		regexp.MustCompile(`^\s*not ok \d+ (?:- )?([^#]+)`),                 // TAP
		regexp.MustCompile(`^\s*[●✕] (.+)`),                                 // jest
	}
	// failureHints is a cheap filter that saves running the patterns on most lines.
	failureHints = []string{"FAIL", `"fail"`, "ERROR", "not ok", "●", "✕"}
	notFailure   = regexp.MustCompile(`(?i)^\s*(?:not ok .*# *(?:todo|skip)|● Console\s*$)`)
	// identifier stops at the first character that a URL, an address or a parameter would need.
	identifier = regexp.MustCompile(`^\w(?:[\w./ -]|::)*`)
)

// A testScanner finds the names of failed tests in the output of go test, pytest, cargo, jest and TAP
// runners, in constant memory. The names go into evidence, so they are few, short, and cut down to identifiers.
type testScanner struct {
	secrets redact.Secrets
	line    []byte
	names   []string
}

func (s *testScanner) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		s.line = append(s.line, part[:min(len(part), maxLine-len(s.line))]...)
		if part[len(part)-1] == '\n' {
			s.finish()
		}
	}
	return len(p), nil
}

// finish ends the current line, and returns the names so far.
func (s *testScanner) finish() []string {
	if len(s.names) < maxFailedTests {
		if name := s.failedTest(string(s.line)); name != "" && !slices.Contains(s.names, name) {
			s.names = append(s.names, name)
		}
	}
	s.line = s.line[:0]
	return s.names
}

func (s *testScanner) failedTest(line string) string {
	if !slices.ContainsFunc(failureHints, func(hint string) bool { return strings.Contains(line, hint) }) {
		return ""
	}
	line = redact.Printable(s.secrets.Scrub(line))
	if notFailure.MatchString(line) {
		return ""
	}
	for _, pattern := range failureLines {
		if match := pattern.FindStringSubmatch(line); match != nil {
			name := identifier.FindString(strings.ReplaceAll(match[1], " › ", "/"))
			name = strings.Join(strings.Fields(name), "_")
			return name[:min(len(name), maxTestName)]
		}
	}
	return ""
}
