// Package web is the rig's HTTP: it serves one connection, reads a call for the contract's expressions, relays a
// link's calls, and does to a call what an http fault says.
package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
)

// bodies is shared by all calls, since they share the rig's memory.
var bodies = newBodyMemory(maxBody, maxBodies)

// A Call is a request as expressions see it. Its body is read only if one of them needs it.
type Call struct {
	*http.Request
	// Parts are the variables so far. A witness adds its own.
	Parts field.Set
	// Callbacks is how many a witness makes for the call.
	Callbacks int

	memory     *reservation
	content    *content
	contentErr error
}

// ReadCall returns a call that must be released.
func ReadCall(r *http.Request) *Call {
	return &Call{Request: r, memory: bodies.reserve(), Parts: field.Set{
		"method": field.String(r.Method), "host": field.String(lossless((&url.URL{Host: r.Host}).Hostname())), "path": field.String(lossless(r.URL.Path)),
		"query": pairs(r.URL.Query(), lossless), "headers": pairs(r.Header, strings.ToLower),
	}}
}

// Release gives back the memory of the body. No expression may follow.
func (c *Call) Release() {
	c.memory.release()
	c.Parts, c.content = nil, nil
}

// Eval evaluates CEL over the call. Its errors go into evidence, so they quote the expression and never the call.
func (c *Call) Eval(source string) (field.Value, error) {
	e, err := expr.Compile(source)
	if err == nil {
		err = c.offerBody(e)
	}
	if err != nil {
		return field.Value{}, err
	}
	value, err := e.Eval(c.Parts)
	if err != nil {
		return value, explain(e, c.Parts, err)
	}
	return value, nil
}

// Matches is true for an empty condition, and false for one that needs something that the call lacks.
func (c *Call) Matches(condition string) bool {
	if condition == "" {
		return true
	}
	// A stream's body may never end, so it is left alone where the rest of the call decides. With has(), the
	// absence of the body would itself decide.
	if e, err := expr.Compile(condition); err == nil && len(e.Guarded()) == 0 {
		if value, err := e.Eval(c.Parts); err == nil {
			return value.Equal(field.Bool(true))
		}
	}
	value, _ := c.Eval(condition)
	return value.Equal(field.Bool(true))
}

func (c *Call) offerBody(e *expr.Expr) error {
	if !reads(e, "text") && !reads(e, "body") {
		return nil
	}
	if c.content == nil {
		c.content = new(content)
		*c.content, c.contentErr = c.memory.content(c.Request)
	}
	if c.contentErr != nil {
		return c.contentErr
	}
	if _, offered := c.Parts["text"]; !offered && reads(e, "text") {
		c.Parts["text"] = field.String(c.content.text())
	}
	if _, offered := c.Parts["body"]; !offered && reads(e, "body") {
		if body, ok := c.content.body(); ok {
			c.Parts["body"] = body
		}
	}
	return nil
}

func reads(e *expr.Expr, variable string) bool {
	return slices.ContainsFunc(e.Reads(), func(path string) bool { return strings.HasPrefix(path+".", variable+".") })
}

// explain replaces CEL's own message, which may quote the call.
func explain(e *expr.Expr, offered field.Set, err error) error {
	if misuse, ok := errors.AsType[expr.Misuse](err); ok {
		return misuse
	}
	if _, has := offered["body"]; reads(e, "body") && !has {
		return errors.New("its body is neither JSON nor a form; text offers it as it is")
	}
	for _, path := range e.Reads() {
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
