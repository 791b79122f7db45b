// Package strictyaml reads YAML or JSON strictly into Go values, and reports every problem with its line. It also checks
// the encoding, aliases and syntax of files that another library decodes.
package strictyaml

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Limits on one file, far above real use.
const (
	MaxSize   = 256 << 10
	MaxDepth  = 32
	MaxValues = 20_000
	// maxExpanded bounds the text that aliases can make out of a small file.
	maxExpanded = 4 * MaxSize
)

// A Path leads to a value by keys and list positions.
type Path []string

// At makes a path.
func At(keys ...string) Path { return keys }

// To extends a copy of the path by keys.
func (p Path) To(keys ...string) Path { return slices.Concat(p, keys) }

// Item extends a copy of the path by a list position.
func (p Path) Item(i int) Path { return p.To(strconv.Itoa(i)) }

func (p Path) String() string {
	var text strings.Builder
	for i, key := range p {
		if _, err := strconv.Atoi(key); err == nil {
			key = "[" + key + "]"
		} else if i > 0 {
			key = "." + key
		}
		text.WriteString(key)
	}
	return text.String()
}

func (p Path) key() string { return strings.Join(p, "\x00") }

// An Unsupported is a feature that the program lacks. Decode says so, where it would otherwise suspect a typo.
type Unsupported struct {
	// Keys are those by which people ask for it.
	Keys            []string
	Feature, Remedy string
}

// A Document is a parsed file, and the problems found in it so far.
type Document struct {
	// Unsupported lists, by the type of a struct, the keys that people expect and that the program lacks.
	Unsupported map[reflect.Type][]Unsupported
	// Several says, by the type of a struct, how to write more than one of it, where that can be done.
	Several map[reflect.Type]string

	file     string
	root     *node
	problems Problems
	// unread holds the paths that could not be decoded, and incomplete holds their parents. Report ignores both, since a
	// further problem there would only repeat the first.
	unread, incomplete map[string]bool
}

// Parse reads a file that holds one map. It returns a nil document if the text cannot be parsed at all.
func Parse(file string, raw []byte) (*Document, Problems) {
	if len(raw) > MaxSize {
		return nil, Fail(file, 0, "the file is larger than the limit of %d KiB; split it or shorten it", MaxSize>>10)
	}
	text, problems := Text(file, raw)
	if problems != nil {
		return nil, problems
	}
	b := &builder{file: file, anchors: map[string]*node{}}
	read := b.yaml
	if json.Valid(text) {
		read = b.json
	}
	root, fatal := read(text)
	switch {
	case fatal != nil:
		return nil, append(b.problems, fatal...)
	case root.kind == nullKind:
		return nil, Fail(file, 1, "the file is empty; begin it with `version: 1`")
	case root.kind != mapKind:
		return nil, Fail(file, root.line, "the file holds %s; write a map of keys, beginning with `version: 1`", root)
	}
	return &Document{file: file, root: root, problems: b.problems, unread: map[string]bool{}, incomplete: map[string]bool{}}, nil
}

// Problems lists what has been found.
func (d *Document) Problems() Problems { return d.problems }

// Report records a problem at a path, or at the nearest place that the file has.
func (d *Document) Report(at Path, format string, args ...any) {
	for i := range at {
		if d.unread[at[:i+1].key()] {
			return
		}
	}
	if len(at) == 0 || !d.incomplete[at.key()] {
		d.add(at, at, fmt.Sprintf(format, args...))
	}
}

// Has reports whether the file itself gives a value at the path.
func (d *Document) Has(at Path) bool {
	n, _ := d.find(at)
	return n != nil
}

// Scalar returns the text of the value at the path, as it is written.
func (d *Document) Scalar(at Path) string {
	if n, _ := d.find(at); n != nil {
		return n.text
	}
	return ""
}

// Keys lists the keys that the file gives in the map at the path.
func (d *Document) Keys(at Path) []string {
	var keys []string
	if n, _ := d.find(at); n != nil {
		for _, e := range n.entries {
			keys = append(keys, e.key)
		}
	}
	return keys
}

func (d *Document) add(at, label Path, message string) {
	if len(label) > 0 {
		message = label.String() + ": " + message
	}
	_, line := d.find(at)
	d.problems = append(d.problems, Problem{File: d.file, Line: line, Message: message})
}

func (d *Document) markUnread(at Path) {
	d.unread[at.key()] = true
	d.incomplete[at[:max(len(at)-1, 0)].key()] = true
}

// find returns the node at the path, if any, and the line of the last part of the path that exists.
func (d *Document) find(at Path) (*node, int) {
	n, line := d.root, d.root.line
	for _, key := range at {
		i, err := strconv.Atoi(key)
		switch e, found := n.entry(key); {
		case found:
			n, line = e.value, e.line
		case err == nil && i >= 0 && i < len(n.items):
			n, line = n.items[i], n.items[i].line
		case key == "0" && n.kind != listKind: // a list written as its only element
		default:
			return nil, line
		}
	}
	return n, line
}
