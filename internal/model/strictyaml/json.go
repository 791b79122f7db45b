package strictyaml

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// json parses valid JSON with a JSON decoder, because YAML parsers reject some of its tabs and escapes.
func (b *builder) json(text []byte) (*node, Problems) {
	r := &jsonReader{builder: b, text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	return r.value(0)
}

type jsonReader struct {
	*builder
	text    []byte
	decoder *json.Decoder
	line    int
}

func (r *jsonReader) next() json.Token {
	from := r.decoder.InputOffset()
	token, _ := r.decoder.Token() // the text is known to be valid
	r.line += bytes.Count(r.text[from:r.decoder.InputOffset()], []byte("\n"))
	return token
}

func (r *jsonReader) value(depth int) (*node, Problems) {
	if depth > MaxDepth {
		return nil, r.tooDeep(r.line)
	}
	switch token := r.next().(type) {
	case json.Delim:
		return r.collection(token, depth)
	case string:
		return &node{kind: stringKind, text: token, line: r.line}, nil
	case nil:
		return plain("null", r.line), nil
	default:
		return plain(fmt.Sprint(token), r.line), nil
	}
}

func (r *jsonReader) collection(opening json.Delim, depth int) (*node, Problems) {
	n := &node{kind: listKind, line: r.line}
	if opening == '{' {
		n.kind = mapKind
	}
	for r.decoder.More() {
		var e entry
		if n.kind == mapKind {
			e.key = fmt.Sprint(r.next())
			e.line = r.line
		}
		var fatal Problems
		if e.value, fatal = r.value(depth + 1); fatal != nil {
			return nil, fatal
		}
		if n.kind == mapKind {
			r.put(n, e)
		} else {
			n.items = append(n.items, e.value)
		}
	}
	r.next()
	return r.measure(n)
}
