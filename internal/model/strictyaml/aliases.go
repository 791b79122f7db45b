package strictyaml

import (
	"bytes"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	// valueBytes is the size that each value is assumed to have, in addition to its text.
	valueBytes = 16
	// Aliases may add this much to any file, and more to a long one.
	aliasAllowance = 2 << 20
	aliasesPerByte = 16
)

var documentMarker = regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:[ \t\r#]|$)`)

// CheckAliases refuses YAML that would grow out of proportion when another library expands its aliases. It
// expands nothing itself. Text that is not YAML passes, and is left for that library to refuse.
func CheckAliases(file string, text []byte) Problems {
	e := expansion{left: aliasAllowance + aliasesPerByte*len(text), sizes: map[*yaml.Node]int{}}
	if line := e.text(text); e.left < 0 {
		return Fail(file, line, "aliases repeat too much: expanded, they would add more than %d MiB; nest and repeat them less", aliasAllowance>>20)
	}
	return nil
}

// An expansion adds up the bytes that aliases would expand to, until its allowance runs out.
type expansion struct {
	left int
	// sizes holds the expanded size of each anchored value that has been read to its end.
	sizes map[*yaml.Node]int
	// line is that of the last value seen in the current document.
	line int
}

// text returns the line at which the allowance ran out. It reads each document alone, as kustomize and Helm do.
func (e *expansion) text(text []byte) (line int) {
	if !bytes.ContainsRune(text, '&') || !bytes.ContainsRune(text, '*') {
		return 0
	}
	ends := append(documentMarker.FindAllIndex(text, -1), []int{len(text)})
	from := 0
	for _, end := range ends {
		part := text[min(from, end[0]):end[0]]
		var root yaml.Node
		if yaml.Unmarshal(part, &root) == nil {
			e.size(&root)
			if e.left < 0 {
				return line + e.line
			}
		}
		from, line = end[0]+len("---"), line+bytes.Count(part, []byte("\n"))
	}
	return 0
}

func (e *expansion) size(n *yaml.Node) int {
	size := valueBytes + len(n.Value)
	switch {
	case n.Kind == yaml.AliasNode:
		var ended bool
		if size, ended = e.sizes[n.Alias]; !ended {
			size = e.left + 1 // an alias inside its own anchor never ends
		}
		e.left -= size
	case n.Kind == yaml.ScalarNode && n.Style != 0:
		// A patch or a transformer is YAML inside a string.
		before := e.left
		e.text([]byte(n.Value))
		size += before - e.left
	}
	e.line = n.Line
	for _, child := range n.Content {
		if e.left >= 0 {
			size += e.size(child)
		}
	}
	if n.Anchor != "" {
		e.sizes[n] = size
	}
	return size
}
