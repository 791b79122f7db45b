// Package report renders a run's evidence for people, CI systems and coding agents. It reads nothing
// else and judges nothing, so a report says only what was signed.
package report

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A File is one rendering, with a name that is safe in any directory.
type File struct {
	Name    string
	Content []byte
}

// Files renders what every run leaves beside its evidence.
func Files(run evidence.Run) ([]File, error) {
	page, pageErr := HTML(run)
	junit, junitErr := JUnit(run)
	if err := cmp.Or(pageErr, junitErr); err != nil {
		return nil, err
	}
	return []File{{"report.html", page}, {"summary.md", Summary(run)}, {"junit.xml", junit}}, nil
}

// Headline is the run's result as one line of plain text.
func Headline(run evidence.Run) string {
	switch {
	case qualifies(run):
		return "qualifies: " + tally(run)
	case run.Outcome.Verdict == verdict.Passed:
		return redact.Line("passed, but does not qualify: " + whyNot(run)[0])
	}
	return redact.Line(run.Outcome.Verdict.String() + ": " + cmp.Or(FirstFinding(run), whyNot(run)[0]))
}

// FirstFinding is the run's worst finding as one line of plain text, or empty where there is none so far.
func FirstFinding(run evidence.Run) string {
	all := problems(run)
	if len(all) == 0 {
		return ""
	}
	return redact.Line(all[0].Where + ": " + cmp.Or(all[0].Sentence(), string(all[0].Code)))
}

// WorstFirst puts a run's scenarios in the order of every report.
func WorstFirst(run evidence.Run) (all []evidence.Scenario) {
	for _, e := range entries(run) {
		if slices.ContainsFunc(run.Scenarios, func(s evidence.Scenario) bool { return s.Rules.Name == e.Rules.Name }) {
			all = append(all, e.Scenario)
		}
	}
	return all
}

func qualifies(run evidence.Run) bool {
	return run.Outcome.Qualifies && run.Outcome.Verdict == verdict.Passed
}

// whyNot returns at least one reason if the run does not qualify.
func whyNot(run evidence.Run) []string {
	if len(run.Outcome.Reasons) == 0 && !qualifies(run) {
		return []string{"the evidence gives no reason"}
	}
	return run.Outcome.Reasons
}

// title is the verdict and whether the run qualifies, which are never shown apart.
func title(run evidence.Run) string {
	switch {
	case qualifies(run):
		return "Passed, and qualifies"
	case run.OnlySearched() && run.Outcome.Verdict == verdict.Passed:
		return "Found nothing, and does not qualify"
	case run.Outcome.Verdict == verdict.Passed:
		return "Passed, but does not qualify"
	}
	return capital(run.Outcome.Verdict.String()) + ", and does not qualify"
}

// A problem is a finding, and the stage or scenario that it belongs to.
type problem struct {
	verdict.Finding
	Where string
	// Anchor is the place in the page that tells more.
	Anchor string
}

// problems lists a run's findings, worst first.
func problems(run evidence.Run) []problem {
	var ofScenarios, all []problem
	for _, e := range entries(run) {
		for _, f := range e.Judgement.Relevant() {
			ofScenarios = append(ofScenarios, problem{f, e.Rules.Name, e.Anchor})
		}
	}
	for _, stage := range run.Stages {
		for _, f := range stage.Findings {
			if !slices.ContainsFunc(ofScenarios, func(p problem) bool { return p.Finding == f }) {
				all = append(all, problem{f, string(stage.Name), "pipeline"})
			}
		}
	}
	all = append(all, ofScenarios...)
	slices.SortStableFunc(all, func(a, b problem) int { return worse(a.Code.Verdict(), b.Code.Verdict()) })
	return all
}

// A group is the findings that share a code, and so a next step.
type group struct {
	Code     verdict.Code
	Findings verdict.Findings
}

// byCode groups findings by code, worst first.
func byCode(findings verdict.Findings) []group {
	var groups []group
	for _, code := range findings.Codes() {
		groups = append(groups, group{code, slices.DeleteFunc(slices.Clone(findings), func(f verdict.Finding) bool { return f.Code != code })})
	}
	slices.SortStableFunc(groups, func(a, b group) int { return worse(a.Code.Verdict(), b.Code.Verdict()) })
	return groups
}
