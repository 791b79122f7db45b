// Package contract reduces what people review to plain terms, and compares, signs and checks them. It is pure.
package contract

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// Terms maps a key, such as "scenario > broker-slow > fault > kind", to its value in one fixed spelling.
type Terms map[string]string

// The first word of a key.
const (
	ofProject   = "project"
	ofScenario  = "scenario"
	ofProtected = "protected"
	ofManifest  = "manifest"
)

const separator = " > "

// key quotes any part that could be mistaken for two, so that different paths never share a key.
func key(parts ...string) string {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if quoted := strconv.Quote(part); part == "" || strings.Contains(part, ">") || quoted != `"`+part+`"` {
			parts[i] = strings.ReplaceAll(quoted, ">", `\x3e`)
		}
	}
	return strings.Join(parts, separator)
}

// A Contract is everything that judges a candidate, and so must not change without a review.
type Contract struct {
	Project string
	Terms   Terms
	// defaulted holds the keys that have their default value. The digest leaves them out, so a key that a
	// later version adds does not change it.
	defaulted map[string]bool
	// sinceVersion2 holds the keys that a lock of version 1 does not cover.
	sinceVersion2 map[string]bool
}

// New takes a project and scenarios with their defaults applied and their patch files read in.
func New(project scenarios.Project, all []scenarios.Scenario, objects []manifest.Object, protected []File) Contract {
	c := Contract{Project: project.Name, Terms: Terms{}, defaulted: map[string]bool{}, sinceVersion2: map[string]bool{}}
	c.addDocument(project, ofProject)
	for _, scenario := range all {
		c.addDocument(scenario, ofScenario, scenario.Name)
	}
	for _, o := range objects {
		c.addObject(o, project.Images)
	}
	for _, file := range protected {
		c.Terms[key(ofProtected, file.Name)] = file.summary
		c.sinceVersion2[key(ofProtected, file.Name)] = file.Shadows
	}
	return c
}

// Under returns as much of the contract as a lock's version covers, so that an upgrade leaves a review valid.
func (c Contract) Under(rawLock []byte) Contract {
	if lock, _ := ParseLock(rawLock); lock.Version == 1 {
		c.Terms = maps.Clone(c.Terms)
		maps.DeleteFunc(c.Terms, func(key, _ string) bool { return c.sinceVersion2[key] })
	}
	return c
}

// Digest identifies the contract, whatever the comments, formatting and spellings of its files.
func (c Contract) Digest() string {
	text := []byte("shakedown contract 1\n")
	for _, key := range slices.Sorted(maps.Keys(c.Terms)) {
		if value := c.Terms[key]; !c.defaulted[key] {
			text = fmt.Appendf(text, "%d:%s%d:%s", len(key), key, len(value), value)
		}
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

// A File is one protected path.
type File struct {
	Name string
	// Shadows marks one that is protected only because a tool would obey it in place of another.
	Shadows bool
	summary string
}

// Regular describes a file by its content and the one bit of its mode that git keeps.
func Regular(name string, content []byte, executable bool) File {
	kind := "file"
	if executable {
		kind = "executable"
	}
	if endingsAreCosmetic(name, content) {
		content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	}
	return File{Name: name, summary: fmt.Sprintf("%s sha256:%x", kind, sha256.Sum256(content))}
}

// Symlink describes a link by its target.
func Symlink(name, target string) File { return File{Name: name, summary: "symlink to " + target} }

// endingsAreCosmetic is true of text that an editor or git has converted whole. To a shell, a carriage
// return is part of the command: it would turn `set -e` into an error that stops nothing.
func endingsAreCosmetic(name string, content []byte) bool {
	isScript := bytes.HasPrefix(content, []byte("#!")) || slices.Contains([]string{".sh", ".bash", ".bats"}, path.Ext(name))
	return !isScript && !bytes.Contains(content, []byte{0}) && bytes.Count(content, []byte("\r\n")) == bytes.Count(content, []byte("\n"))
}
