// Package verdict holds the four possible answers and the codes that explain them.
package verdict

import (
	"errors"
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

// A Finding is one reason why something did not pass. It reaches evidence and workflow history, so its
// text holds only names, counts and codes: never an application's output, a URL or a raw error.
//
// It is also an error. I/O packages return one when they know the answer, and a plain error when they
// could not find out and a retry may help.
type Finding struct {
	Code Code `json:"code"`
	// Check names the field, named check, step or object that the finding is about.
	Check  string `json:"check,omitempty"`
	Want   string `json:"want,omitempty"`
	Got    string `json:"got,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Found makes a finding from a code and a sentence.
func Found(code Code, format string, args ...any) Finding {
	return Finding{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// AsFinding returns the finding in err's chain, if there is one.
func AsFinding(err error) (Finding, bool) { return errors.AsType[Finding](err) }

func (f Finding) Error() string { return string(f.Code) + ": " + f.Sentence() }

// Sentence says what was found, without the code.
func (f Finding) Sentence() string {
	text := f.Detail
	if f.Want != "" {
		text = fmt.Sprintf("want %s, got %s", f.Want, f.Got)
		if f.Detail != "" {
			text += " (" + f.Detail + ")"
		}
	}
	if f.Check != "" {
		text = f.Check + ": " + text
	}
	return text
}

// Findings are all the reasons why something did not pass.
type Findings []Finding

// Verdict combines the findings of work that ran to its end. With no findings, it is Passed.
func (fs Findings) Verdict() Verdict {
	verdicts := []Verdict{Passed}
	for _, f := range fs {
		verdicts = append(verdicts, f.Code.Verdict())
	}
	return Combine(verdicts...)
}

// Codes lists each code once, in order of appearance. It is never nil, so JSON shows an empty list.
func (fs Findings) Codes() []Code {
	codes := []Code{}
	for _, f := range fs {
		if !slices.Contains(codes, f.Code) {
			codes = append(codes, f.Code)
		}
	}
	return codes
}

// Has reports whether any finding carries the code.
func (fs Findings) Has(code Code) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Code == code })
}

// Decisive returns the first finding that decides the verdict, or the zero Finding if there is none.
func (fs Findings) Decisive() Finding {
	if i := slices.IndexFunc(fs, func(f Finding) bool { return f.Code.Verdict() == fs.Verdict() }); i >= 0 {
		return fs[i]
	}
	return Finding{}
}
