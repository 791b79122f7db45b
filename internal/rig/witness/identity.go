package witness

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
)

// An identity is a digest of what makes two calls the same.
type identity [16]byte

// An identifier gives one witness's calls their identities.
type identifier struct {
	expression *expr.Expr
	memory     *bodyMemory
}

// identify reads the body only if the expression does. Its errors go into evidence, so they quote the
// expression and never the call.
func (i identifier) identify(r *http.Request) (identity, error) {
	offered := field.Set{
		"method": field.String(r.Method), "path": field.String(lossless(r.URL.Path)),
		"query": pairs(r.URL.Query(), lossless), "headers": pairs(r.Header, strings.ToLower),
	}
	if i.reads("text") || i.reads("body") {
		memory := i.memory.reserve()
		defer memory.release()
		content, err := memory.content(r)
		if err != nil {
			return identity{}, err
		}
		if i.reads("text") {
			offered["text"] = field.String(content.text())
		}
		if i.reads("body") {
			if body, ok := content.body(); ok {
				offered["body"] = body
			}
		}
	}
	value, err := i.expression.Eval(offered)
	if err != nil {
		return identity{}, i.explain(offered, err)
	} else if value.Native() == nil || value.Native() == "" {
		// Calls with no identity would all be alike, or all distinct, and either count would be made up.
		return identity{}, errors.New("the expression gives null or an empty string")
	}
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(untyped(value.Native())) // strings, lists and maps always encode
	return identity(digest.Sum(nil)), nil
}

func (i identifier) reads(variable string) bool {
	return slices.ContainsFunc(i.expression.Reads(), func(path string) bool { return strings.HasPrefix(path+".", variable+".") })
}

// explain replaces CEL's own message, which may quote the call.
func (i identifier) explain(offered field.Set, err error) error {
	if misuse, ok := errors.AsType[expr.Misuse](err); ok {
		return misuse
	}
	if _, has := offered["body"]; i.reads("body") && !has {
		return errors.New("its body is neither JSON nor a form; text offers it as it is")
	}
	for _, path := range i.expression.Reads() {
		variable, rest, _ := strings.Cut(path, ".")
		if variable == "headers" {
			rest = strings.ToLower(rest)
		}
		if rest != "" && !holds(offered[variable].Native(), rest) {
			return fmt.Errorf("it has no %s", path)
		}
	}
	return errors.New("its values are not of the type or shape that the expression needs; join a number to a string with string()")
}

// holds reports whether a value has something at a dotted path. A key may itself contain dots.
func holds(value any, path string) bool {
	object, _ := value.(map[string]any)
	for key, inner := range object {
		if rest, below := strings.CutPrefix(path, key+"."); key == path || below && holds(inner, rest) {
			return true
		}
	}
	return false
}

// untyped turns numbers and booleans into their text, at any depth: a provider takes 3 and "3" for one order.
func untyped(native any) any {
	switch x := native.(type) {
	case nil, string:
		return x
	case []any:
		list := make([]any, len(x))
		for i, item := range x {
			list[i] = untyped(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(x))
		for key, item := range x {
			object[key] = untyped(item)
		}
		return object
	}
	text, _ := json.Marshal(native) // it came from JSON
	return string(text)
}

// pairs converts headers, a query or a form to a map. The values of a repeated name are joined with commas, as in HTTP.
func pairs(values map[string][]string, rename func(string) string) field.Value {
	joined := make(map[string]string, len(values))
	for name, all := range values {
		joined[rename(name)] = lossless(strings.Join(all, ", "))
	}
	value, _ := field.Of(joined) // strings always encode
	return value
}

// escapes are the last 256 code points of Unicode, which are for private use.
const escapes = utf8.MaxRune - 0xFF

// lossless makes valid UTF-8 of any bytes, such that different bytes stay different. JSON and CEL would
// turn every invalid byte into U+FFFD, and so make different binary bodies alike.
func lossless(raw string) string {
	if utf8.ValidString(raw) && !strings.ContainsFunc(raw, func(r rune) bool { return r >= escapes }) {
		return raw
	}
	var text strings.Builder
	for raw != "" {
		r, size := utf8.DecodeRuneInString(raw)
		if r >= escapes || r == utf8.RuneError && size == 1 {
			r, size = escapes+rune(raw[0]), 1
		}
		text.WriteRune(r)
		raw = raw[size:]
	}
	return text.String()
}
