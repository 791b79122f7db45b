package strictyaml

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

type kind int

const (
	nullKind kind = iota
	boolKind
	numberKind
	stringKind
	listKind
	mapKind
)

// A node is a value with its line. An alias shares its anchor's children.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	entries []entry
	index   map[string]int
	// values, bytes and depth measure the node with every alias expanded.
	values, bytes, depth int
}

type entry struct {
	key   string
	line  int
	value *node
}

var (
	numberForm  = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9]`)
)

// plain gives an unquoted scalar its type, as YAML 1.2 does: yes, no, on and off are text.
func plain(text string, line int) *node {
	n := &node{kind: stringKind, text: text, line: line}
	switch text {
	case "", "~", "null", "Null", "NULL":
		n.kind = nullKind
	case "true", "True", "TRUE", "false", "False", "FALSE":
		n.kind = boolKind
	default:
		if numberForm.MatchString(text) {
			n.kind = numberKind
		}
	}
	return n
}

func (n *node) String() string {
	switch n.kind {
	case nullKind:
		return "nothing"
	case listKind:
		return "a list"
	case mapKind:
		return "a map"
	case stringKind:
		return fmt.Sprintf("the text %.60q", n.text)
	}
	return n.text
}

func (n *node) entry(key string) (entry, bool) {
	i, found := n.index[key]
	if !found {
		return entry{}, false
	}
	return n.entries[i], true
}

func (n *node) put(e entry) {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[e.key] = len(n.entries)
	n.entries = append(n.entries, e)
}

func (n *node) number() (json.Number, error) {
	if leadingZero.MatchString(n.text) {
		return "", fmt.Errorf("%s could be octal or decimal; drop the leading zero, or quote it if it is text", n.text)
	}
	if i, err := strconv.ParseInt(n.text, 10, 64); err == nil {
		return json.Number(strconv.FormatInt(i, 10)), nil
	}
	if u, err := strconv.ParseUint(strings.TrimPrefix(n.text, "+"), 10, 64); err == nil {
		return json.Number(strconv.FormatUint(u, 10)), nil
	}
	f, err := strconv.ParseFloat(n.text, 64)
	if err != nil {
		return "", fmt.Errorf("%.60s is out of range; write a smaller number", n.text)
	}
	return json.Number(strconv.FormatFloat(f, 'f', -1, 64)), nil
}

// native converts to what encoding/json writes.
func (n *node) native() (value any, err error) {
	switch n.kind {
	case nullKind:
		return nil, nil
	case boolKind:
		return strings.EqualFold(n.text, "true"), nil
	case numberKind:
		return n.number()
	case listKind:
		list := make([]any, len(n.items))
		for i, item := range n.items {
			if list[i], err = item.native(); err != nil {
				return nil, err
			}
		}
		return list, nil
	case mapKind:
		object := map[string]any{}
		for _, e := range n.entries {
			if object[e.key], err = e.value.native(); err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return n.text, nil
}

// A builder makes nodes out of either syntax, within the limits.
type builder struct {
	file     string
	anchors  map[string]*node
	problems Problems
}

func (b *builder) put(n *node, e entry) {
	if first, repeated := n.entry(e.key); repeated {
		b.problems = append(b.problems, Fail(b.file, e.line, "duplicate key %q, first given on line %d; keep one of them", e.key, first.line)...)
		return
	}
	n.put(e)
}

// measure computes the expanded size of a list or a map, and checks it against the limits.
func (b *builder) measure(n *node) (*node, Problems) {
	add := func(child *node) {
		n.values += child.values + 1
		n.bytes += child.bytes + len(child.text)
		n.depth = max(n.depth, child.depth+1)
	}
	for _, item := range n.items {
		add(item)
	}
	for _, e := range n.entries {
		add(e.value)
		n.bytes += len(e.key)
	}
	if n.depth > MaxDepth {
		return nil, b.tooDeep(n.line)
	}
	if n.values > MaxValues || n.bytes > maxExpanded {
		return nil, Fail(b.file, n.line, "with its aliases expanded, the file is over the limit of %d values or %d KiB; repeat less", MaxValues, maxExpanded>>10)
	}
	return n, nil
}

func (b *builder) tooDeep(line int) Problems {
	return Fail(b.file, line, "values are nested deeper than the limit of %d levels; flatten them", MaxDepth)
}
