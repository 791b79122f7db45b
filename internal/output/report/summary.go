package report

import (
	"fmt"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/story"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// These bounds keep a summary within the 65,536 characters of a pull request's comment.
const (
	maxListed = 15
	maxRows   = 100
	maxCell   = 80
)

// Summary renders summary.md, for a pull request.
func Summary(run evidence.Run) []byte {
	var d document
	all := entries(run)
	d.linef("## %s Shakedown: %s", overall(run).Sign(), title(run))
	d.blockf("%s at %s: %s.", code(run.Project), code(short(run.Commit)), tally(run))
	d.caveats(run)
	if !qualifies(run) {
		bullets(&d, "Why it does not qualify", whyNot(run), func(reason string) string { return prose(capital(reason)) })
	}
	d.problems(problems(run))
	d.stories(run, all)
	d.changedFiles(run.Loop)

	var pipeline []string
	for _, s := range stages(run) {
		pipeline = append(pipeline, strings.TrimSpace(string(s.Name)+" "+badge(s.Status)+" "+s.Took()))
		bullets(&d, "Failed tests in "+string(s.Name), s.FailedTests, code)
	}
	d.blockf("**Pipeline:** %s", strings.Join(pipeline, " → "))

	rows, more := head(all, maxRows)
	if len(rows) > 0 {
		d.table("Verdict", "Scenario", "Fault", "Time to recover", "Control")
	}
	for _, e := range rows {
		d.row(strings.TrimSpace(badge(e.Status)+" "+e.Score()), code(clip(e.Rules.Name, maxCell)), prose(clip(e.Fault(), maxCell)), e.Recovery(), e.ControlResult())
	}
	if more > 0 {
		d.blockf("The other %d are in report.html.", more)
	}
	d.search(run.Search)
	reviewer := "not reviewed"
	if run.Contract.Reviewer != "" {
		reviewer = "reviewed by " + code(run.Contract.Reviewer)
	}
	d.blockf("Run %s. Contract %s.", code(run.ID), strings.TrimSpace(code(run.Contract.Digest)+" "+reviewer))
	return d.Bytes()
}

// overall is the run's status. A run that passed but does not qualify is not shown as passed.
func overall(run evidence.Run) status {
	if run.Outcome.Verdict == verdict.Passed && !qualifies(run) {
		return notRun
	}
	return statusOf(run.Outcome.Verdict)
}

func (d *document) problems(all []problem) {
	if len(all) == 0 {
		return
	}
	bullets(d, "Findings", all, func(p problem) string {
		return fmt.Sprintf("%s, %s: %s", code(p.Where), code(string(p.Code)), sentence(p.Finding))
	})
	d.blockf("**Next steps**\n")
	explained := map[verdict.Code]bool{}
	for _, p := range all {
		if !explained[p.Code] && p.Code.NextStep() != "" {
			d.linef("- %s: %s", code(string(p.Code)), p.Code.NextStep())
		}
		explained[p.Code] = true
	}
}

func (d *document) stories(run evidence.Run, all []entry) {
	wrong, _ := head(all, maxBriefed)
	for _, e := range wrong {
		if e.Status <= inconclusive {
			bullets(d, "What happened in "+code(e.Rules.Name), story.Tell(run, e.Scenario, nil).Short(), prose)
		}
	}
}

func (d *document) changedFiles(loop *evidence.Loop) {
	if loop == nil {
		return
	}
	bullets(d, "What the agent changed", loop.Files, func(f evidence.ChangedFile) string {
		text := code(f.Path) + " " + prose(f.Change)
		for _, flag := range f.Flags {
			text += ", **" + prose(string(flag)) + "**"
		}
		return text
	})
}

// bullets writes a list under a heading, unless it is empty, and says how many items it left out.
func bullets[T any](d *document, heading string, items []T, format func(T) string) {
	listed, more := head(items, maxListed)
	if len(listed) > 0 {
		d.blockf("**%s**\n", heading)
	}
	for _, item := range listed {
		d.linef("- %s", format(item))
	}
	if more > 0 {
		d.linef("- and %d more, in report.html", more)
	}
}

// sentence formats a finding as Markdown.
func sentence(f verdict.Finding) string {
	f.Check, f.Want, f.Got, f.Detail = code(f.Check), code(f.Want), code(f.Got), prose(f.Detail)
	return f.Sentence()
}
