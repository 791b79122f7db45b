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

const longestName = 200

// Suggest returns the remedy for an unknown name: the closest known name, or else a list of them.
func Suggest(name string, known []string) string {
	const shown = 20
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if near := nearest(name, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	switch {
	case len(known) == 0:
		return "none is defined, so add it"
	case len(known) > shown:
		return fmt.Sprintf("choose from %s and %d more", strings.Join(known[:shown], ", "), len(known)-shown)
	}
	return "choose from " + strings.Join(known, ", ")
}

// nearest returns the known name of which this one is a likely typo, if there is one.
func nearest(name string, known []string) string {
	if len(name) > longestName {
		return ""
	}
	best, least := "", min(len(name)/3, 3)+1
	for _, candidate := range known {
		if max(len(candidate)-len(name), len(name)-len(candidate)) >= least {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			replace := rows[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			rows[i][j] = min(replace, rows[i-1][j]+1, rows[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}
