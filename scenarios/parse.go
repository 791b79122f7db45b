package scenarios

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A Problem is one thing wrong with a file: its line, its cause and its remedy.
type Problem = strictyaml.Problem

// Problems is the error for bad input. It lists everything that is wrong, one line each.
type Problems = strictyaml.Problems

// ParseProject reads a project file, in YAML or JSON, applies the defaults and makes every check that
// needs no other file. The error is Problems, and comes with as much of the project as could be read.
func ParseProject(file string, text []byte) (Project, error) {
	var p Project
	err := parse(file, text, &p, func(doc *strictyaml.Document) {
		checker{Document: doc, project: &p}.checkProject()
	})
	return p, err
}

// ParseScenario is like ParseProject, for a scenario of that project.
func ParseScenario(file string, text []byte, project Project) (Scenario, error) {
	var s Scenario
	err := parse(file, text, &s, func(doc *strictyaml.Document) {
		checker{Document: doc, project: &project, shapes: s.shapes(&project)}.checkScenario(&s)
	})
	return s, err
}

func parse(file string, text []byte, target any, check func(*strictyaml.Document)) error {
	doc, problems := strictyaml.Parse(file, text)
	if doc == nil {
		return problems.Err()
	}
	// A newer format's keys would all be reported as unknown, which would hide the cause.
	version, err := strconv.ParseFloat(doc.Scalar(at("version")), 64)
	if err == nil && version > Version {
		doc.Report(at("version"), "version %v is newer than this program, which reads version %d; upgrade shakedown", version, Version)
		return doc.Problems().Err()
	}
	if err == nil && version < 1 {
		doc.Report(at("version"), "there is no version %v; write version: %d", version, Version)
	}
	doc.Unsupported, doc.Several = unsupported, several
	doc.Decode(target)
	check(doc)
	return doc.Problems().Err()
}

type path = strictyaml.Path

func at(keys ...string) path { return keys }

// A checker fills in the defaults that depend on other keys, and reports what makes no sense.
type checker struct {
	*strictyaml.Document
	project *Project
	// shapes describes the fields of the operation or scenario that is being checked.
	shapes shapes
}

var (
	// A label ends up in file names, Service names and namespaces, beside other words.
	label     = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$`)
	hostLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	subdomain = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	token     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)
)

func (c checker) label(at path, name string) {
	if !label.MatchString(name) {
		c.Report(at, "%q cannot name a file or a Service; use at most 40 of a-z, 0-9 and inner hyphens, beginning with a letter", name)
	}
}

func (c checker) token(at path, name string) {
	if !token.MatchString(name) {
		c.Report(at, "%q is not a usable name; use at most 63 letters, digits, dots, hyphens and underscores, beginning with a letter or a digit", name)
	}
}

func (c checker) text(at path, value string) {
	if strings.TrimSpace(value) == "" {
		c.Report(at, "the value is empty; give one")
	}
}

func (c checker) positive(at path, d Duration) {
	if d <= 0 {
		c.Report(at, "no time is allowed; give a duration above zero, such as 30s")
	}
}

// oneOf returns the only alternative that is given, and otherwise reports it.
func (c checker) oneOf(at path, alternatives map[string]bool) string {
	found := given(alternatives)
	switch len(found) {
	case 1:
		return found[0]
	case 0:
		c.Report(at, "nothing is chosen; give one of %s", strings.Join(names(alternatives), ", "))
	default:
		c.Report(at, "%s exclude each other; keep one", strings.Join(found, " and "))
	}
	return ""
}

// onlyWith reports keys that would do nothing, because their owner is absent.
func (c checker) onlyWith(at path, owner string, present bool, keys ...string) {
	for _, key := range keys {
		if !present && c.Has(at.To(key)) {
			c.Report(at.To(key), "this key does nothing without %s; remove it", owner)
		}
	}
}

func (c checker) known(at path, what, name string, known []string) bool {
	found := slices.Contains(known, name)
	if !found {
		c.Report(at, "unknown %s %q; %s", what, name, strictyaml.Suggest(name, known))
	}
	return found
}

func distinct[T comparable](c checker, at path, items []T) {
	seen := map[T]bool{}
	var unread T
	for i, item := range items {
		if seen[item] && item != unread {
			c.Report(at.Item(i), "duplicate name \"%v\"; give each once", item)
		}
		seen[item] = true
	}
}

func given(alternatives map[string]bool) []string {
	return slices.DeleteFunc(names(alternatives), func(name string) bool { return !alternatives[name] })
}

// names lists a map's keys in order.
func names[K ~string, V any](m map[K]V) (sorted []string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		sorted = append(sorted, string(key))
	}
	return sorted
}
