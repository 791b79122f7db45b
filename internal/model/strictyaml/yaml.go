package strictyaml

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

func (b *builder) yaml(text []byte) (root *node, fatal Problems) {
	defer func() {
		// The library panics on some malformed input, which is still only bad input.
		if recover() != nil {
			root, fatal = nil, Fail(b.file, 1, "the file is not valid YAML; check its quotes, brackets and indentation")
		}
	}()
	// Without a last line break, the lexer drops a tag that ends the file.
	tokens := lexer.Tokenize(strings.TrimSuffix(string(text), "\n") + "\n")
	if fatal = b.checkTokens(tokens); fatal != nil {
		return nil, fatal
	}
	bodies, fatal := documents(b.file, text, tokens, parser.AllowDuplicateMapKey())
	if fatal != nil {
		return nil, fatal
	}
	root = plain("", 1)
	for _, body := range bodies {
		if root.kind != nullKind {
			return nil, Fail(b.file, lineOf(body), "a second document begins here; give each its own file")
		}
		if root, fatal = b.convert(body); fatal != nil {
			return nil, fatal
		}
	}
	return root, nil
}

// documents parses the tokens of a file's text, and returns the body of each document that has one.
func documents(file string, text []byte, tokens token.Tokens, options ...parser.Option) (bodies []ast.Node, fatal Problems) {
	parsed, err := parser.Parse(tokens, 0, options...)
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		return nil, Syntax(file, text, located.GetToken().Position.Line, located.GetMessage())
	} else if err != nil {
		return nil, Syntax(file, text, 1, err.Error())
	}
	for _, doc := range parsed.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, doc.Body)
		}
	}
	return bodies, nil
}

// OneDocument is SafeText for a file that must hold at most one YAML document, with no syntax error.
func OneDocument(file string, raw []byte) ([]byte, Problems) {
	text, problems := SafeText(file, raw)
	if problems != nil {
		return nil, problems
	}
	bodies, problems := documents(file, text, lexer.Tokenize(string(text)))
	if len(bodies) > 1 {
		return nil, Fail(file, lineOf(bodies[1]), "a second YAML document begins here, and would be ignored; remove the --- line")
	}
	return text, problems
}

// checkTokens rejects input that the parser would be slow on, or would report misleadingly.
func (b *builder) checkTokens(tokens token.Tokens) Problems {
	brackets, dashes, values := 0, 0, 0
	for _, t := range tokens {
		line := t.Position.Line
		if t.Prev != nil && t.Prev.Position.Line != line {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
			values++
		case token.MappingValueType:
			values++
		case token.TagType:
			if t.Value != "!!str" {
				return Fail(b.file, line, "YAML takes %.40q for a tag; put quotes around a value that begins with !", t.Value)
			}
		}
		if brackets+dashes > MaxDepth {
			return b.tooDeep(line)
		}
		if values > MaxValues {
			return Fail(b.file, line, "the file is over the limit of %d values; split it or shorten it", MaxValues)
		}
	}
	return nil
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

func (b *builder) convert(from ast.Node) (*node, Problems) {
	line := lineOf(from)
	switch from := from.(type) {
	case *ast.MappingNode:
		return b.mapping(from.Values, line)
	case *ast.MappingValueNode:
		return b.mapping([]*ast.MappingValueNode{from}, line)
	case *ast.MappingKeyNode:
		return b.convert(from.Value)
	case *ast.SequenceNode:
		list := &node{kind: listKind, line: line}
		for _, value := range from.Values {
			item, fatal := b.convert(value)
			if fatal != nil {
				return nil, fatal
			}
			list.items = append(list.items, item)
		}
		return b.measure(list)
	case *ast.AnchorNode:
		n, fatal := b.convert(from.Value)
		b.anchors[from.Name.GetToken().Value] = n
		return n, fatal
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if b.anchors[name] == nil {
			return nil, Fail(b.file, line, "the alias *%s has no anchor; define &%[1]s above it, or put quotes around a value that begins with *", name)
		}
		alias := *b.anchors[name]
		alias.line = line
		return &alias, nil
	case *ast.TagNode:
		n, fatal := b.convert(from.Value)
		if fatal == nil && n.kind < stringKind {
			n.kind = stringKind
		}
		return n, fatal
	case *ast.LiteralNode:
		return &node{kind: stringKind, text: from.Value.Value, line: line}, nil
	}
	switch t := from.GetToken(); t.Type {
	case token.SingleQuoteType, token.DoubleQuoteType:
		return &node{kind: stringKind, text: t.Value, line: line}, nil
	case token.ImplicitNullType:
		return plain("", line), nil
	default:
		return plain(t.Value, line), nil
	}
}

func (b *builder) mapping(pairs []*ast.MappingValueNode, line int) (*node, Problems) {
	n := &node{kind: mapKind, line: line}
	var merged []*node
	for _, pair := range pairs {
		key, fatal := b.convert(pair.Key)
		if fatal != nil {
			return nil, fatal
		}
		value, fatal := b.convert(pair.Value)
		switch {
		case fatal != nil:
			return nil, fatal
		case key.kind >= listKind:
			return nil, Fail(b.file, key.line, "%s cannot be a key; put quotes around text that begins with { or [", key)
		case !pair.Key.IsMergeKey():
			b.put(n, entry{key: key.text, line: key.line, value: value})
		case value.kind == listKind:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		if source.kind != mapKind {
			return nil, Fail(b.file, source.line, "<< cannot merge %s; give it the alias of a map", source)
		}
		for _, e := range source.entries {
			if _, overridden := n.entry(e.key); !overridden {
				n.put(e)
			}
		}
	}
	return b.measure(n)
}
