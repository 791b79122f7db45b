package strictyaml

import (
	"fmt"
	"slices"
	"strings"
)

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
