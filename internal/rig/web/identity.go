package web

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
)

// An Identity is a digest of what makes two calls the same.
type Identity [16]byte

// Identify gives the call an identity from the value of an expression.
func (c *Call) Identify(source string) (Identity, error) {
	value, err := c.Eval(source)
	if err != nil {
		return Identity{}, err
	} else if value.Native() == nil || value.Native() == "" {
		// Calls with no identity would all be alike, or all distinct, and either count would be made up.
		return Identity{}, errors.New("the expression gives null or an empty string")
	}
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(untyped(value.Native())) // strings, lists and maps always encode
	return Identity(digest.Sum(nil)), nil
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
