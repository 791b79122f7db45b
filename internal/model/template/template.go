// Package template fills the ${NAME} placeholders in a probe's request and in a witness's answer.
package template

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/shakedown/shakedown/internal/model/field"
)

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

// A Filler replaces placeholders, and remembers the first that it could not.
type Filler struct {
	Value func(name string) (field.Value, error)
	Err   error
}

func (f *Filler) value(match string) field.Value {
	value, err := f.Value(match[2 : len(match)-1])
	f.Err = cmp.Or(f.Err, err)
	return value
}

// Text puts each value in as it is.
func (f *Filler) Text(template string) string {
	return f.escaped(template, func(text string) string { return text })
}

func (f *Filler) escaped(template string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string { return escape(f.value(match).Text()) })
}

// URL keeps each value inside its part of the URL. In the path a value keeps its slashes, so that a
// saved location can be followed.
func (f *Filler) URL(template string) string {
	path, query, hasQuery := strings.Cut(template, "?")
	filled := f.escaped(path, func(s string) string { return strings.ReplaceAll(url.PathEscape(s), "%2F", "/") })
	if hasQuery {
		filled += "?" + f.escaped(query, url.QueryEscape)
	}
	return filled
}

// JSON keeps a value's type where a string is that placeholder and nothing else.
func (f *Filler) JSON(template field.Value) field.Value {
	if items, isList := template.Items(); isList {
		for i, item := range items {
			items[i] = f.JSON(item)
		}
		return field.ListOf(items)
	}
	if entries, isMap := template.Entries(); isMap {
		filled := make(map[string]field.Value, len(entries))
		for key, entry := range entries {
			filled[f.Text(key)] = f.JSON(entry)
		}
		return field.MapOf(filled)
	}
	switch text, isText := template.Native().(string); {
	case !isText:
		return template
	case text != "" && placeholder.FindString(text) == text:
		return f.value(text)
	default:
		return field.String(f.Text(text))
	}
}
