package render

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

var fieldPart = regexp.MustCompile(`[^.\[\]]+`)

// Locate words a refusal as a problem, at the line where its file has the field or the nearest thing to it.
func Locate(files *worktree.Tree, r manifest.Refusal) strictyaml.Problem {
	problem := strictyaml.Problem{File: r.File, Message: r.Object + ": " + r.Reason}
	if r.Field != "" {
		problem.Message = r.Object + ": " + r.Field + ": " + r.Reason
	}
	raw, _ := files.Read(r.File, MaxSize) // a kustomization's own objects have no file
	text, _ := strictyaml.SafeText(r.File, raw)
	kind, name, _ := strings.Cut(r.Object, "/")
	path, best := fieldPart.FindAllString(r.Field, -1), -1
	for _, doc := range split(text) {
		var root yaml.Node
		if yaml.Unmarshal(doc.text, &root) != nil || len(root.Content) == 0 {
			if bytes.Contains(doc.text, []byte("{{")) && problem.Line == 0 {
				problem.Line = inTemplate(doc, kind, path)
			}
			continue
		}
		candidates := root.Content
		if items, _ := descend(root.Content[0], []string{"items"}); items != nil {
			candidates = items.Content
		}
		for _, object := range candidates {
			// Kustomize may have added to the name, so the longest one that is part of it wins.
			written, at := scalarAt(object, "metadata", "name"), path
			if services, _ := descend(object, []string{"services"}); services != nil && scalarAt(object, "kind") == "" {
				if len(path) == 0 || path[0] != "services" {
					at = []string{"services", name}
				}
			} else if !strings.EqualFold(scalarAt(object, "kind"), kind) || !strings.Contains(name, written) {
				continue
			}
			if _, line := descend(object, at); len(written) >= best {
				problem.Line, best = doc.line-1+line, len(written)
			}
		}
	}
	return problem
}

func scalarAt(object *yaml.Node, path ...string) string {
	if found, _ := descend(object, path); found != nil {
		return found.Value
	}
	return ""
}

// descend returns the node at a path, if there is one, and the line of the last part that exists. Where the path
// leaves out a list's position, it takes the first item that has the rest.
func descend(n *yaml.Node, path []string) (*yaml.Node, int) {
	if len(path) == 0 {
		return n, n.Line
	}
	position, err := strconv.Atoi(path[0])
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode && err != nil:
			if found, line := descend(child, path); found != nil {
				return found, line
			}
		case n.Kind == yaml.SequenceNode && i == position:
			return descend(child, path[1:])
		case n.Kind == yaml.MappingNode && i%2 == 0 && child.Value == path[0]:
			found, line := descend(n.Content[i+1], path[1:])
			if len(path) == 1 || found == nil && line == n.Content[i+1].Line {
				line = child.Line
			}
			return found, line
		}
	}
	return nil, n.Line
}

// inTemplate follows a path's keys down the lines of a chart's template, which is not YAML yet.
func inTemplate(doc section, kind string, path []string) (line int) {
	if !regexp.MustCompile(`(?im)^kind: *"?` + regexp.QuoteMeta(kind) + `\b`).Match(doc.text) {
		return 0
	}
	lines := strings.Split(string(doc.text), "\n")
	for _, key := range path {
		for i := line; i < len(lines); i++ {
			if strings.HasPrefix(strings.TrimLeft(lines[i], " -"), key+":") {
				line = i
				break
			}
		}
	}
	return doc.line + line
}
