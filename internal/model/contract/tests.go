package contract

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A convention is how one language's tests are found.
type convention struct{ file, test *regexp.Regexp }

var conventions = []convention{
	{regexp.MustCompile(`_test\.go$`), regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w*)\(`)},
	{regexp.MustCompile(`(^|/)test_[^/]*\.py$|_test\.py$`), regexp.MustCompile(`(?m)^\s*(?:async )?def (test\w*)\(`)},
	{regexp.MustCompile(`\.(test|spec)\.[cm]?[jt]sx?$`), regexp.MustCompile("(?m)^\\s*(?:it|test)\\(\\s*['\"`](\\w[\\w .-]*)")},
	{regexp.MustCompile(`Tests?\.java$`), regexp.MustCompile(`(?m)^\s*@Test\b[^{;]*?void (\w+)\(`)},
	{regexp.MustCompile(`\.rs$`), regexp.MustCompile(`(?m)^\s*#\[(?:\w+::)?test\b[^{;]*?fn (\w+)`)},
}

var (
	vendored      = regexp.MustCompile(`(^|/)(vendor|node_modules|third_party)/`)
	testDirectory = regexp.MustCompile(`(^|/)(tests?|testdata|e2e|spec|__tests__)/|(^|/)conftest\.py$`)
)

// MayHoldTests reports whether TestsIn could find any in a file.
func MayHoldTests(name string) bool {
	return !vendored.MatchString(name) && slices.ContainsFunc(conventions, func(c convention) bool { return c.file.MatchString(name) })
}

// IsOfTests reports whether a file's name marks it as a test, or as something that tests use.
func IsOfTests(name string) bool {
	return testDirectory.MatchString(name) || MayHoldTests(name) && path.Ext(name) != ".rs"
}

// TestsIn names the tests in a file. The names leave the file out, so that moving a test is no loss.
func TestsIn(name string, content []byte) (tests []string) {
	const longest = 100
	for _, c := range conventions {
		if !c.file.MatchString(name) {
			continue
		}
		for _, match := range c.test.FindAllSubmatch(content, -1) {
			tests = append(tests, strings.TrimSpace(string(match[1][:min(len(match[1]), longest)])))
		}
	}
	return tests
}

// Vanished lists the reviewed tests that are gone. A name that several tests share must be there as often as it was.
func Vanished(reviewed, now []string) (gone []string) {
	left := map[string]int{}
	for _, name := range now {
		left[name]++
	}
	for _, name := range reviewed {
		if left[name]--; left[name] < 0 {
			gone = append(gone, name)
		}
	}
	return gone
}

// A Shadow is a file that a tool obeys in place of another, or before it.
type Shadow struct {
	// Pattern is relative to the other file's directory. With Above, it also counts in every directory above that.
	Pattern string
	Above   bool
	// Holding, if set, is what the file must contain to have that power.
	Holding *regexp.Regexp
}

var takesOverTests = regexp.MustCompile(`(?m)^\s*func\s+(TestMain|init)\s*\(`)

// ShadowsOf lists the files with which a protected one could be set aside, and yet be left as it is.
func ShadowsOf(name string) []Shadow {
	switch base := path.Base(name); {
	case base == "Makefile", base == "makefile":
		return []Shadow{{Pattern: "GNUmakefile"}, {Pattern: "makefile"}}
	case strings.HasSuffix(base, "_test.go"):
		return []Shadow{{Pattern: "*_test.go", Holding: takesOverTests}}
	case base == "go.mod":
		return []Shadow{{Pattern: "go.work", Above: true}}
	case base == "package.json":
		return []Shadow{{Pattern: ".npmrc"}, {Pattern: "jest.config.*"}, {Pattern: "vitest.config.*"}}
	case base == "Cargo.toml":
		return []Shadow{{Pattern: ".cargo/config*", Above: true}}
	case slices.Contains([]string{"pyproject.toml", "setup.cfg", "tox.ini"}, base), path.Ext(base) == ".py" && MayHoldTests(name):
		return []Shadow{{Pattern: "conftest.py", Above: true}, {Pattern: "pytest.ini", Above: true}, {Pattern: ".pytest.ini", Above: true}, {Pattern: "pytest.py", Above: true}}
	}
	return nil
}
