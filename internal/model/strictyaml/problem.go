package strictyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/model/redact"
)

// A Problem is one thing wrong with a file. Its message gives the cause, and then the remedy.
type Problem struct {
	File string `json:"file"`
	// Line is 0 when the problem is with the whole file.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place += ":" + strconv.Itoa(p.Line)
	}
	return redact.Escape(place + ": " + p.Message)
}

// Problems is everything wrong with some files, as an error of one line each.
type Problems []Problem

// Fail makes a list of one problem.
func Fail(file string, line int, format string, args ...any) Problems {
	return Problems{{File: file, Line: line, Message: fmt.Sprintf(format, args...)}}
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Err returns the distinct problems, by file in order of first appearance and then by line, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	rank := map[string]int{}
	for i, p := range slices.Backward(ps) {
		rank[p.File] = i
	}
	return Problems(slices.Compact(slices.SortedFunc(slices.Values(ps), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(rank[a.File], rank[b.File]), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})))
}
