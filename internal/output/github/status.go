package github

import (
	"path"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report"
)

const maxDescription = 140

// A Status is what GitHub shows beside a commit. Only Final can make one that says success.
type Status struct{ state, description, link string }

// Context names the status of the project in a directory, so that a repository's projects do not overwrite each other's.
// It does not use the project's name, because a commit could change that to another project's.
func Context(dir string) string { return path.Join("shakedown", dir) }

// Pending is the status of a run that has not ended.
func Pending(description, link string) Status { return Status{"pending", describe(description), link} }

// Errored is the status of a commit that got no verdict from a run.
func Errored(description string) Status { return Status{"error", describe(description), ""} }

// Final is the status of a run that has ended. Branch protection reads it, so it is a success only if `verify` would
// accept the evidence. Any other pass is an error, as is an inconclusive run. The caller must have checked the run's
// signature, and about names the commit that gets the status.
func Final(run evidence.Run, about judge.Demands, link string) Status {
	state, description := "error", report.Headline(run)
	switch unmet := about.Unmet(run); {
	case len(unmet) > 0 && run.Commit != "":
		description = "the evidence of run " + run.ID + " does not count: " + unmet[0]
	case len(unmet) > 0:
		description = "inconclusive: run " + run.ID + " left no evidence"
	case run.Outcome.Verdict == verdict.Passed && run.Outcome.Qualifies:
		state = "success"
	case run.Outcome.Verdict == verdict.Failed:
		state = "failure"
	}
	return Status{state, describe(description), link}
}

// describe adapts text to GitHub, which rejects long descriptions and four-byte characters.
func describe(text string) string {
	line := strings.Map(func(r rune) rune {
		if r > 0xffff {
			return '\ufffd'
		}
		return r
	}, redact.Line(text))
	return redact.Shorten(line, maxDescription)
}
