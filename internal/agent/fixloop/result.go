package fixloop

import (
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Result is the state of a loop. It is final once Stop is set.
type Result struct {
	Loop    string `json:"loop"`
	Machine string `json:"machine,omitempty"`
	Link    string `json:"link,omitempty"`
	Workspace
	Ending
	Verdict   verdict.Verdict `json:"verdict"`
	Qualifies bool            `json:"qualifies"`
	// Commit is the newest attempt's. Branch is empty until the agent has changed something.
	Commit string `json:"commit"`
	Branch string `json:"branch,omitempty"`
	// Delivered says that the branch is in the requester's repository, and not only in the store.
	Delivered bool      `json:"delivered"`
	Attempts  []Attempt `json:"attempts"`
}

// A Workspace is what a worker sets up for a loop before its first run.
type Workspace struct {
	// Store is the path of the repository that holds the loop's commits.
	Store   string `json:"store,omitempty"`
	Subject string `json:"subject,omitempty"`
	// Isolation names the sandbox that the agent runs in.
	Isolation string `json:"isolation,omitempty"`
}

// An Attempt is one commit and its runs. Number 0 is the commit that was given.
type Attempt struct {
	Number int `json:"number"`
	Change
	Runs []Run `json:"runs"`
}

// A Change is what the agent did in its clone. Commit is empty if it changed nothing.
type Change struct {
	Commit string `json:"commit,omitempty"`
	Tree   string `json:"tree,omitempty"`
	// Touched names the parts of the contract that the agent changed.
	Touched []string `json:"touched,omitempty"`
}

// A Run is one qualification of an attempt's commit.
type Run struct {
	// Scenario is empty for the whole contract.
	Scenario string `json:"scenario,omitempty"`
	// Commit is the attempt's own, except in a Try, which numbers the agent's runs of its working tree, and in a Control,
	// which runs the commit that failed.
	Commit     string `json:"commit,omitempty"`
	Try        int    `json:"try,omitempty"`
	Control    bool   `json:"control,omitempty"`
	WorkflowID string `json:"workflow_id"`
	Execution  string `json:"execution"`
	Ended      bool   `json:"ended"`
	api.Result
	Verification
}

// A Verification is what a run's evidence says once its signature has been checked.
type Verification struct {
	Verified bool   `json:"verified"`
	Tree     string `json:"tree,omitempty"`
	// Failed is the scenario to repeat, or empty where none failed.
	Failed string `json:"failed,omitempty"`
	// Found says that the run's search had a finding.
	Found bool `json:"found,omitempty"`
	// Objections are the reasons why `verify` would reject a run that otherwise qualifies.
	Objections []string `json:"objections,omitempty"`
}

// Subject describes what the run covers, for use in a sentence.
func (r Run) Subject() string {
	switch {
	case r.Try > 0:
		return fmt.Sprintf("the agent's try %d of scenario %s", r.Try, r.Scenario)
	case r.Control:
		return "the control of scenario " + r.Scenario
	case r.Scenario == "":
		return "the whole contract"
	}
	return "scenario " + r.Scenario
}

// Dir is where a run's evidence goes, below --out.
func (r Run) Dir(attempt int) string {
	switch {
	case r.Try > 0:
		return fmt.Sprintf("attempt-%d/try-%d", attempt, r.Try)
	case r.Control:
		return fmt.Sprintf("attempt-%d/control-%s", attempt, r.Scenario)
	case r.Scenario == "":
		return fmt.Sprintf("attempt-%d/contract", attempt)
	}
	return fmt.Sprintf("attempt-%d/scenario-%s", attempt, r.Scenario)
}

// Ended lists the runs that have ended, oldest first.
func (r *Result) Ended() (runs []Run) {
	for _, attempt := range r.Attempts {
		runs = append(runs, slices.DeleteFunc(slices.Clone(attempt.Runs), func(run Run) bool { return !run.Ended })...)
	}
	return runs
}

// Current is the newest attempt. There is always one.
func (r *Result) Current() *Attempt { return &r.Attempts[len(r.Attempts)-1] }

// LastEnded is the newest run of an attempt's own commit that has ended, or the zero Run.
func (r *Result) LastEnded() (last Run) {
	for _, run := range r.Ended() {
		if run.Try == 0 && !run.Control {
			last = run
		}
	}
	return last
}

// End makes the result final.
func (r *Result) End(ending Ending) {
	r.Ending, r.Verdict, r.Qualifies = ending, meanings[ending.Stop].verdict, ending.Stop == Qualified
	// A timeout before any failure says nothing against the commit.
	if ending.Stop == TimeSpent && r.LastEnded().Verdict != verdict.Failed && len(r.Attempts) == 1 {
		r.Verdict = verdict.Inconclusive
	}
}

// A Summary is what --json prints. Keys may be added, and none changes.
type Summary struct {
	Version int `json:"version"`
	Result
	// Out holds each run's evidence in the directory that Run.Dir names.
	Out string `json:"out"`
}
