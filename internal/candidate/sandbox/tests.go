package sandbox

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/redact"
)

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
	passLines = []*regexp.Regexp{
		regexp.MustCompile(`^\s*--- PASS: (\S+)`),
		regexp.MustCompile(`^\{.*"Action":"pass".*"Test":"([^"]+)"`),
		regexp.MustCompile(`^PASSED (\S+\.py::\S+)`),
		regexp.MustCompile(`^(\S+\.py::\S+) PASSED\b`),
		regexp.MustCompile(`^test (\S+) (?:- should panic )?\.\.\. ok`),
		regexp.MustCompile(`^\s*ok \d+ (?:- )?([^#]+)$`),
		regexp.MustCompile(`^\s*[✓✔√] (.+?)(?: \([\d.]+ ?m?s\))?$`),
		regexp.MustCompile(`^(\w+) \(\S+\) \.\.\. ok`), // unittest -v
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
	// unseen lists the tests that are still to be seen passing.
	unseen []string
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
	if len(s.unseen) > 0 {
		s.notePass(strings.TrimSpace(redact.Printable(string(s.line))))
	}
	s.line = s.line[:0]
	return s.names
}

// notePass takes a test's own name for the whole of its path.
func (s *testScanner) notePass(line string) {
	for _, pattern := range passLines {
		if match := pattern.FindStringSubmatch(line); match != nil {
			passed := strings.TrimSpace(match[1])
			s.unseen = slices.DeleteFunc(s.unseen, func(name string) bool { return passed == name || strings.HasSuffix(passed, "::"+name) })
		}
	}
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
