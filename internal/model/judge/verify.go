package judge

import (
	"fmt"
	"path"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

// Demands are what a verifier requires of evidence, beyond its qualifying. An empty field accepts anything.
type Demands struct {
	// Commit is the full ID, or at least its first seven digits.
	Commit  string
	Project string
	// Dir is the project's directory in its repository, "." for the root.
	Dir string
	// Isolation is the one that the candidate's commands must have run under.
	Isolation string
	// AcceptEarlierFailure accepts a pass that follows a failure of the same tree and contract.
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
