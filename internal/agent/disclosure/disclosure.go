// Package disclosure decides what a coding agent may be told of a run beyond its evidence.
package disclosure

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/story"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Of reads the records that this machine holds. A brief does without whatever cannot be read.
func Of(ctx context.Context, run *store.Run, signed evidence.Run) report.Extras {
	extras := report.Extras{Quotes: quotes(ctx, run, signed)}
	if settings, _ := run.Store.Home.Settings(); settings.Agent.CrashLogs {
		extras.LastWords = run.LastWords
	}
	return extras
}

var word = regexp.MustCompile(`[\pL\pN_]+`)

// quotes shows of each summary only the words that the commit's own files hold. The agent has those already, and any
// other word could be data.
func quotes(ctx context.Context, run *store.Run, signed evidence.Run) story.Quotes {
	summaries, verbs := story.Quotes{}, map[string]bool{}
	names, _ := run.Traced()
	for _, name := range names {
		record, _, _ := run.Traffic(name).Load()
		maps.Copy(summaries, record.Glossary)
		for _, x := range record.Exchanges {
			verbs[x.Verb] = true
		}
	}
	words := word.FindAllString(strings.Join(slices.Collect(maps.Values(summaries)), " "), -1)
	known := git.Mentioned(ctx, run.Request.Repository, signed.Commit, slices.Compact(slices.Sorted(slices.Values(words))))
	if len(known) == 0 {
		return nil
	}
	for hash, summary := range summaries {
		summaries[hash] = word.ReplaceAllStringFunc(summary, func(w string) string {
			if verbs[w] || known[strings.ToLower(w)] {
				return w
			}
			return "…"
		})
	}
	return summaries
}
