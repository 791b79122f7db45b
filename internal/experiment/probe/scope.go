package probe

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/template"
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

// filler fills in the saved values, those that the harness gives, and some more.
func (s *Scope) filler(more field.Set) *template.Filler {
	values := s.Memory().Saved.With("", s.given).With("", more)
	return &template.Filler{Value: func(name string) (field.Value, error) {
		if value, known := values[name]; known {
			return value, nil
		}
		return field.Value{}, fmt.Errorf("%w as ${%s}", ErrNotSaved, name)
	}}
}
