// Package redact reduces what an application says to what evidence may hold.
package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A Policy says which strings may stay as they are. All others become keyed hashes, which can be
// compared with each other and with nothing else.
type Policy struct {
	// Key is private to one run.
	Key []byte
	// Named holds the strings that the contract itself spells out.
	Named []string
	// Plain names the fields whose short tokens may be shown.
	Plain   []string
	Secrets Secrets
	// Replayed leaves hashes as they are. Hashed again with each run's key, they would differ between rehearsals.
	Replayed bool
}

// A token is a word such as completed or E_TIMEOUT. It has no room for a URL, a sentence or a key.
var token = regexp.MustCompile(`^[\pL\pN_.-]{0,32}$`)

var hashed = regexp.MustCompile(`^#[0-9a-f]{12}$`)

// IsHash reports whether a reduced string is a hash, which says nothing of the raw one's length or order.
func IsHash(reduced string) bool { return hashed.MatchString(reduced) }

// Fields reduces every string, map keys included.
func (p Policy) Fields(raw field.Set) field.Set {
	reduced := make(field.Set, len(raw))
	for name, value := range raw {
		reduced[name] = value.MapStrings(func(s string) string { return p.reduce(s, slices.Contains(p.Plain, name)) })
	}
	return reduced
}

// Matches reports whether a reduced string came from the raw one.
func (p Policy) Matches(reduced, raw string) bool { return reduced == raw || reduced == p.hash(raw) }

func (p Policy) reduce(s string, plain bool) string {
	if p.Replayed && IsHash(s) || slices.Contains(p.Named, s) && !p.Secrets.wholeIn(s) || plain && token.MatchString(s) && !p.Secrets.In(s) {
		return s
	}
	return p.hash(s)
}

func (p Policy) hash(s string) string {
	h := hmac.New(sha256.New, p.Key)
	h.Write([]byte(s))
	return "#" + hex.EncodeToString(h.Sum(nil)[:6])
}
