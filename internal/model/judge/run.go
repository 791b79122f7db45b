package judge

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Run derives every verdict of a run from its rules, observations and findings, ignoring any that it already has.
func Run(run evidence.Run) evidence.Run {
	run.Scenarios, run.Stages = slices.Clone(run.Scenarios), slices.Clone(run.Stages)
	for i, s := range run.Scenarios {
		run.Scenarios[i].Judgement = Scenario(s)
	}
	discountIfBaselineFails(run.Scenarios)
	discountUnwitnessedCalls(run)
	judgeSearch(&run)

	tally := Tally{Counts: Counts{Total: len(run.Scenarios)}}
	for _, s := range run.Scenarios {
		tally.Add(s.Rules.Name, 1, s.Judgement.Verdict) // a judgement already includes the control
	}
	var findings verdict.Findings
	for i, stage := range run.Stages {
		findings = append(findings, stage.Findings...)
		run.Stages[i].Verdict = tally.Stage(stage)
	}
	var verdicts []verdict.Verdict
	for _, name := range run.RequiredStages() {
		verdicts = append(verdicts, stageVerdict(run, name))
	}
	for _, s := range run.Scenarios {
		findings = append(findings, s.Judgement.Relevant()...)
	}
	if len(run.Scenarios) == 0 && len(findings) == 0 && !run.OnlySearched() {
		findings = verdict.Findings{{Code: verdict.NothingChecked}}
	}
	run.Outcome = evidence.Outcome{Verdict: verdict.Combine(verdicts...), Codes: findings.Codes()}
	// A search that a red CI kept from starting has found nothing.
	if run.OnlySearched() && run.Outcome.Verdict == verdict.Failed {
		run.Outcome.Verdict = stageVerdict(run, evidence.Explore)
	}
	run.Outcome.Reasons = disqualifications(run)
	run.Outcome.Qualifies = len(run.Outcome.Reasons) == 0
	return run
}

func stageVerdict(run evidence.Run, name evidence.StageName) verdict.Verdict {
	i := slices.IndexFunc(run.Stages, func(s evidence.Stage) bool { return s.Name == name })
	if i < 0 {
		return verdict.Inconclusive
	}
	return run.Stages[i].Verdict
}

// discountIfBaselineFails makes every passing fault scenario inconclusive if a scenario with no fault fails.
func discountIfBaselineFails(all []evidence.Scenario) {
	baseline := slices.IndexFunc(all, func(s evidence.Scenario) bool { return s.Rules.IsBaseline() && s.Judgement.Verdict == verdict.Failed })
	for i := range all {
		if j := &all[i].Judgement; baseline >= 0 && !all[i].Rules.IsBaseline() && j.Verdict == verdict.Passed {
			j.Findings = verdict.Findings{verdict.Found(verdict.UnhealthyBeforeFault, "scenario %s fails with no fault", all[baseline].Rules.Name)}
			j.Verdict = j.Findings.Verdict()
		}
	}
}

// disqualifications lists the reasons why a run does not qualify. No other code decides that.
func disqualifications(run evidence.Run) []string {
	if run.OnlySearched() {
		return []string{"it is a search, and ran none of the contract's scenarios"}
	}
	var reasons []string
	if run.Outcome.Verdict != verdict.Passed {
		reasons = append(reasons, "its verdict is "+run.Outcome.Verdict.String())
	}
	if run.Source != evidence.Runtime {
		reasons = append(reasons, "it ran on fixtures, not on a cluster")
	}
	if run.Draft {
		reasons = append(reasons, "it is a draft")
	} else if run.Contract.Reviewer == "" && run.Source == evidence.Runtime {
		reasons = append(reasons, "no trusted reviewer signed its contract")
	}
	chosen := slices.DeleteFunc(slices.Clone(run.Contract.Scenarios), func(name string) bool {
		return !slices.ContainsFunc(run.Scenarios, func(s evidence.Scenario) bool { return s.Rules.Name == name })
	})
	if len(chosen) < len(run.Contract.Scenarios) {
		reasons = append(reasons, fmt.Sprintf("it is partial: %d of %d scenarios", len(chosen), len(run.Contract.Scenarios)))
	} else if run.Partial {
		reasons = append(reasons, "it is partial: it ran only the scenarios that it was asked for")
	}
	proved := slices.ContainsFunc(run.Scenarios, func(s evidence.Scenario) bool { return s.Judgement.FaultProved })
	if !proved && run.Outcome.Verdict == verdict.Passed {
		reasons = append(reasons, "it is baseline-only: no fault was proved")
	}
	if run.KeyExposed {
		reasons = append(reasons, "its commands had no sandbox, and could have read the signing key: `shakedown doctor` says how to get one")
	}
	if ranOnlyPublishedImages(run) && !run.Contract.PublishedOnly {
		reasons = append(reasons, "no image was built from the commit: build one under images, or say deploy.published_only")
	}
	if failure, failed := earlierFailure(run); failed {
		reasons = append(reasons, failure)
	}
	return reasons
}

// ranOnlyPublishedImages is false for evidence of version 1, which does not say where its images came from.
func ranOnlyPublishedImages(run evidence.Run) bool {
	built := slices.ContainsFunc(run.Images, func(image evidence.Image) bool { return image.Origin == evidence.Built })
	return !built && run.Version > 1 && run.Source == evidence.Runtime && run.Outcome.Verdict == verdict.Passed
}

// Demands are what a verifier requires of evidence, beyond its qualifying. An empty field accepts anything.
type Demands struct {
	// Commit is the full ID, or at least its first seven digits.
	Commit  string
	Project string
	// Dir is the project's directory in its repository, "." for the root.
	Dir string
	// Isolation is the one that the candidate's commands must have run under.
	Isolation string
	// AcceptEarlierFailure accepts a pass that follows a failure of the same tree or build, under the same contract.
	AcceptEarlierFailure bool
}

// Objections judges signed evidence again, and lists every reason not to release on it.
func Objections(signed evidence.Run, demands Demands) []string {
	again := Run(signed)
	// Evidence of version 1 states that a pass after a failure qualifies, and leaves the objection to its reader.
	_, failedBefore := earlierFailure(again)
	follows := again.Outcome.Verdict == signed.Outcome.Verdict && (failedBefore || again.Outcome.Qualifies == signed.Outcome.Qualifies)
	if demands.AcceptEarlierFailure {
		again.Attempts = nil
	}
	objections := disqualifications(again)
	if !follows {
		objections = append(objections, "the outcome that it states does not follow from its observations")
	}
	return append(objections, demands.Unmet(signed)...)
}

// Reverified returns signed evidence for display. The result says that it qualifies only if `verify` would agree.
func Reverified(signed evidence.Run) evidence.Run {
	if signed.Outcome.Qualifies {
		signed.Outcome.Reasons = Objections(signed, Demands{})
		signed.Outcome.Qualifies = len(signed.Outcome.Reasons) == 0
	}
	return signed
}

// Unmet lists the ways in which a run is not the one that was demanded, whatever its verdict.
func (d Demands) Unmet(run evidence.Run) []string {
	var unmet []string
	if want := strings.ToLower(d.Commit); want != "" && (len(want) < 7 || !strings.HasPrefix(run.Commit, want)) {
		unmet = append(unmet, fmt.Sprintf("it is about commit %s, not %s", run.Commit, d.Commit))
	}
	if d.Project != "" && d.Project != run.Project {
		unmet = append(unmet, fmt.Sprintf("it is about project %q, not %q", run.Project, d.Project))
	}
	if d.Dir != "" && run.Dir == "" {
		unmet = append(unmet, "it is too old to name its directory; run the commit again")
	} else if d.Dir != "" && path.Clean(d.Dir) != run.Dir {
		unmet = append(unmet, fmt.Sprintf("it is about directory %q, not %q", run.Dir, d.Dir))
	}
	if d.Isolation != "" && d.Isolation != run.Isolation {
		unmet = append(unmet, fmt.Sprintf("its commands ran under isolation %q, not %q", run.Isolation, d.Isolation))
	}
	return unmet
}
