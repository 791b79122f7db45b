package scenarios

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A List may be written as its only element.
type List[T any] []T

// UnmarshalJSON implements json.Unmarshaler.
func (l *List[T]) UnmarshalJSON(text []byte) error {
	if text = bytes.TrimSpace(text); !bytes.HasPrefix(text, []byte("[")) && string(text) != "null" {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(l))
}

const generate = "generate"

type secretSourceKeys SecretSource

// MarshalJSON implements json.Marshaler.
func (s SecretSource) MarshalJSON() ([]byte, error) {
	if s.Operator == "" {
		return json.Marshal(generate)
	}
	return json.Marshal(secretSourceKeys(s))
}

// UnmarshalJSON implements json.Unmarshaler. Its error leaves the text out, which may be a real secret.
func (s *SecretSource) UnmarshalJSON(text []byte) error {
	*s = SecretSource{}
	var word string
	if json.Unmarshal(text, &word) == nil && word == generate || json.Unmarshal(text, (*secretSourceKeys)(s)) == nil && s.Operator != "" {
		return nil
	}
	return errors.New("a secret's value never goes in this file; write generate, or {operator: NAME}")
}

var stepWords = []string{string(StepStart), string(StepInject), string(StepRestore)}

type stepKeys Step

// MarshalJSON implements json.Marshaler.
func (s Step) MarshalJSON() ([]byte, error) {
	if s == (Step{Kind: s.Kind}) {
		return json.Marshal(s.Kind)
	}
	return json.Marshal(stepKeys(s))
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Step) UnmarshalJSON(text []byte) error {
	*s = Step{}
	var word string
	if json.Unmarshal(text, &word) == nil {
		if !slices.Contains(stepWords, word) {
			return fmt.Errorf("unknown step %q (wait, keep and do are maps, such as {wait: CEL}); %s", word, strictyaml.Suggest(word, stepWords))
		}
		s.Kind = StepKind(word)
		return nil
	}
	if json.Unmarshal(text, (*stepKeys)(s)) != nil || len(given(s.verbs())) != 1 {
		return errors.New("this is not a step; write start, inject, restore, or a map with one of start, wait, keep and do")
	}
	s.Kind = StepKind(given(s.verbs())[0])
	return nil
}

// verbs tells, for each verb, whether a step written as a map gives it.
func (s Step) verbs() map[string]bool {
	return map[string]bool{"start": s.Start != "", "wait": s.Wait != "", "keep": s.Keep != "", "do": s.Do != nil}
}
