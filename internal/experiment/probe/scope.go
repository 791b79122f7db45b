package probe

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/internal/model/field"
)

// ErrNotSaved means that a probe needs a value which no earlier probe has saved yet.
var ErrNotSaved = errors.New("nothing has been saved")

// Memory holds the values and cookies that an operation's probes have saved. It may be stored, but never in evidence.
type Memory struct {
	Saved   field.Set `json:"saved,omitempty"`
	Cookies []Cookie  `json:"cookies,omitempty"`
}

// A Cookie is a Set-Cookie header and where it came from.
type Cookie struct {
	URL    string `json:"url"`
	Name   string `json:"name"`
	Header string `json:"header"`
}

// A Scope is the values and cookies that one operation's probes share. It is safe for concurrent use.
type Scope struct {
	given field.Set
	jar   *cookiejar.Jar

	mu     sync.Mutex
	memory Memory
}

// NewScope starts from the values that the harness gives, and from what was learnt earlier.
func NewScope(given field.Set, memory Memory) *Scope {
	jar, _ := cookiejar.New(nil)
	for _, stored := range memory.Cookies {
		from, urlErr := url.Parse(stored.URL)
		if cookie, err := http.ParseSetCookie(stored.Header); err == nil && urlErr == nil {
			jar.SetCookies(from, []*http.Cookie{cookie})
		}
	}
	return &Scope{given: given, jar: jar, memory: memory}
}

// Memory is what has been learnt so far.
func (s *Scope) Memory() Memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory
}

// Cookies implements http.CookieJar. A probe stands where an Ingress would, which has ended the browser's TLS, so it sends
// Secure cookies over plain HTTP too.
func (s *Scope) Cookies(u *url.URL) []*http.Cookie {
	secure := *u
	secure.Scheme = "https"
	return s.jar.Cookies(&secure)
}

// SetCookies implements http.CookieJar.
func (s *Scope) SetCookies(u *url.URL, cookies []*http.Cookie) {
	for _, c := range cookies {
		if !strings.Contains(u.Hostname(), ".") {
			c.Domain = "" // a Service's short name stands in for the public one
		}
	}
	s.jar.SetCookies(u, cookies)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range cookies {
		fresh := Cookie{URL: u.String(), Name: c.Name, Header: c.String()}
		others := slices.DeleteFunc(slices.Clone(s.memory.Cookies), func(old Cookie) bool { return old.URL == fresh.URL && old.Name == fresh.Name })
		s.memory.Cookies = slices.Concat(others, []Cookie{fresh})
	}
}

func (s *Scope) save(values field.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory.Saved = s.memory.Saved.With("", values)
}

// A filler replaces ${NAME}, and remembers the first name that it lacks.
type filler struct {
	values field.Set
	err    error
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

func (s *Scope) filler() *filler { return &filler{values: s.Memory().Saved.With("", s.given)} }

func (f *filler) value(name string) field.Value {
	value, known := f.values[name]
	if !known && f.err == nil {
		f.err = fmt.Errorf("%w as ${%s}", ErrNotSaved, name)
	}
	return value
}

func (f *filler) text(template string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string {
		text := f.value(match[2 : len(match)-1]).Text()
		if escape != nil {
			return escape(text)
		}
		return text
	})
}

// url keeps each value inside its part of the URL. In the path a value keeps its slashes, so that a
// saved location can be followed.
func (f *filler) url(template string) string {
	path, query, hasQuery := strings.Cut(template, "?")
	filled := f.text(path, func(s string) string { return strings.ReplaceAll(url.PathEscape(s), "%2F", "/") })
	if hasQuery {
		filled += "?" + f.text(query, url.QueryEscape)
	}
	return filled
}

// json keeps a value's type where a string is that placeholder and nothing else.
func (f *filler) json(template field.Value) field.Value {
	var fill func(any) any
	fill = func(node any) any {
		switch x := node.(type) {
		case string:
			if match := placeholder.FindStringSubmatch(x); match != nil && match[0] == x {
				return f.value(match[1])
			}
			return f.text(x, nil)
		case []any:
			list := make([]any, len(x))
			for i, item := range x {
				list[i] = fill(item)
			}
			return list
		case map[string]any:
			object := make(map[string]any, len(x))
			for key, item := range x {
				object[f.text(key, nil)] = fill(item)
			}
			return object
		}
		return node
	}
	filled, _ := field.Of(fill(template.Native()))
	return filled
}
