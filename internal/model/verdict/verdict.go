// Package verdict holds the four possible answers and the codes that explain them.
package verdict

import (
	"fmt"
	"slices"
)

// A Verdict is the answer for a stage, an experiment or a run.
type Verdict int

// The verdicts.
const (
	Inconclusive Verdict = iota // an unset verdict must never qualify a commit
	Passed
	Failed
	Refused
)

var words = []string{"inconclusive", "passed", "failed", "refused"}

func (v Verdict) String() string { return words[v] }

// MarshalText writes the verdict as a word, so stored records do not depend on the constants' order.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's word.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(words, string(text))
	if i < 0 {
		return fmt.Errorf("unknown verdict %q", text)
	}
	*v = Verdict(i)
	return nil
}

// Combine returns the most severe verdict, where Failed outranks all others. With no verdicts, it is Inconclusive.
func Combine(verdicts ...Verdict) Verdict {
	for _, worst := range []Verdict{Failed, Refused, Inconclusive, Passed} {
		if slices.Contains(verdicts, worst) {
			return worst
		}
	}
	return Inconclusive
}
