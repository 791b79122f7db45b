// Package redact removes secrets, payloads and control characters from text that goes into evidence, logs or a terminal.
package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A Policy says which strings may be shown. All others become keyed hashes, which can only be compared with each other.
type Policy struct {
	// Key is private to one run.
	Key []byte
	// Named holds the strings that the contract itself spells out.
	Named []string
	// Plain names the fields whose short tokens may be shown.
	Plain   []string
	Secrets Secrets
	// Replayed keeps existing hashes. Hashing them again with each run's key would make rehearsals differ.
	Replayed bool
}

// token matches a short word such as completed or E_TIMEOUT, and not a URL, a sentence or a key.
var token = regexp.MustCompile(`^[\pL\pN_.-]{0,32}$`)

var hashed = regexp.MustCompile(`^#[0-9a-f]{12}$`)

// IsHash reports whether a redacted string is a hash, whose length and order say nothing about the original.
func IsHash(reduced string) bool { return hashed.MatchString(reduced) }

// Fields redacts every string, map keys included.
func (p Policy) Fields(raw field.Set) field.Set {
	reduced := make(field.Set, len(raw))
	for name, value := range raw {
		reduced[name] = value.MapStrings(func(s string) string { return p.reduce(s, slices.Contains(p.Plain, name)) })
	}
	return reduced
}

// Matches reports whether a redacted string came from the raw one.
func (p Policy) Matches(reduced, raw string) bool { return reduced == raw || reduced == p.Hash(raw) }

func (p Policy) reduce(s string, plain bool) string {
	if p.Replayed && IsHash(s) || slices.Contains(p.Named, s) && !p.Secrets.wholeIn(s) || plain && token.MatchString(s) && !p.Secrets.In(s) {
		return s
	}
	return p.Hash(s)
}

// Hash is keyed, so it can be compared within a run and not guessed.
func (p Policy) Hash(s string) string {
	h := hmac.New(sha256.New, p.Key)
	h.Write([]byte(s))
	return "#" + hex.EncodeToString(h.Sum(nil)[:6])
}
