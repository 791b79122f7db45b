// Package api holds the names and values that cross Temporal's history, between a command, a workflow
// and an activity.
package api

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// A Request asks for one commit to be qualified.
type Request struct {
	// Repository is a git URL or an absolute path, and Dir is the project's directory in it.
	Repository string `json:"repository"`
	Dir        string `json:"dir,omitempty"`
	Project    string `json:"project"`
	Commit     string `json:"commit"`
	// History is where the commit that a rollout is from is looked up, and Head is what HEAD means there. They default to
	// Repository and Commit, which lack that history in a draft or a fix loop.
	History string `json:"history,omitempty"`
	Head    string `json:"head,omitempty"`
	// Contract is the digest that the requester saw. The worker computes its own, and they must agree.
	Contract string `json:"contract"`
	// Scenarios is empty for the whole contract.
	Scenarios []string `json:"scenarios,omitempty"`
	Draft     bool     `json:"draft,omitempty"`
	// Explore makes the run a search, with none of the contract's scenarios.
	Explore *Exploration `json:"explore,omitempty"`
	// Findings names earlier runs on the same machine. The scenarios that their searches wrote are added to the contract's.
	Findings []string `json:"findings,omitempty"`
	// Rehearse replays fixtures in place of a cluster.
	Rehearse bool   `json:"rehearse,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Parallel is 0 to let the machine decide.
	Parallel int `json:"parallel,omitempty"`
	// QuietPeriod replaces every scenario's converge.quiet. Only a draft may have one.
	QuietPeriod *time.Duration `json:"quiet_period,omitempty"`
	// Repeat is how many times each scenario must pass, if that is more than its past calls for.
	Repeat int `json:"repeat,omitempty"`
	// Keep is for how long the namespace of an experiment that did not pass stays.
	Keep time.Duration `json:"keep,omitempty"`
	// Loop is set for a run in a fix loop.
	Loop *Loop `json:"loop,omitempty"`
	// GitHub is the owner/name that gets a commit status, and Branch is the one that was pushed.
	GitHub string `json:"github,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Machine, if set, is the only one that may take the run, because only it has the commit.
	// LostAfter is how long to wait for it to answer at all, or 0 for no limit.
	Machine   string        `json:"machine,omitempty"`
	LostAfter time.Duration `json:"lost_after,omitempty"`
	// Quiet leaves notifications to the parent workflow.
	Quiet bool `json:"quiet,omitempty"`
}

// A Loop is a fix loop, and the runs that it has made.
type Loop struct {
	ID   string   `json:"id"`
	Runs []string `json:"runs,omitempty"`
}

// The limits of a request.
const (
	MaxRepeat = 100
	MaxKeep   = 24 * time.Hour
)

// Check refuses a request that would change the rules of a reviewed contract.
func (r Request) Check() error {
	if r.QuietPeriod != nil && (!r.Draft || *r.QuietPeriod < 0) {
		return errors.New("--quiet-period needs --draft, and a time of 0s or more; a reviewed run takes converge.quiet from its contract")
	}
	switch {
	case r.Repeat < 0 || r.Repeat > MaxRepeat:
		return fmt.Errorf("--repeat must be from 1 to %d", MaxRepeat)
	case r.Keep < 0 || r.Keep > MaxKeep:
		return errors.New("--keep takes a time of up to 24h, as in --keep=30m")
	case r.Explore != nil:
		return r.Explore.check()
	}
	return nil
}

// Directory is Dir in its shortest form, which is "." for the repository's root.
func (r Request) Directory() string { return path.Clean(r.Dir) }

// WorkflowID is the run's identity: project, directory, commit, contract and choice of scenarios. A second
// request with the same one attaches to the first, so a full run must never share it with a lesser one.
// The hashes are whole, because a commit can be made to share its first digits with another.
func (r Request) WorkflowID() string {
	parts := []string{path.Join(r.Project, r.Directory()), r.Commit, "contract-" + strings.TrimPrefix(r.Contract, "sha256:")}
	if chosen := slices.Compact(slices.Sorted(slices.Values(r.Scenarios))); len(chosen) == 1 {
		parts = append(parts, "only-"+chosen[0])
	} else if len(chosen) > 1 {
		parts = append(parts, "some-"+digest(strings.Join(chosen, " "), 12))
	}
	if r.Explore != nil {
		parts = append(parts, "explore-"+digest(fmt.Sprint(*r.Explore), 12))
	}
	if len(r.Findings) > 0 {
		parts = append(parts, "findings-"+digest(strings.Join(r.Findings, " "), 12))
	}
	if r.Repeat > 1 {
		parts = append(parts, fmt.Sprint("repeat-", r.Repeat))
	}
	if r.QuietPeriod != nil {
		parts = append(parts, "quiet-"+r.QuietPeriod.String())
	}
	if r.Rehearse {
		parts = append(parts, "rehearsal")
	} else if r.Draft {
		parts = append(parts, "draft")
	}
	return strings.Join(parts, "/")
}

// Summary describes the request in one line.
func (r Request) Summary() string {
	what := "Qualify"
	switch {
	case r.Rehearse:
		what = "Rehearse"
	case r.Explore != nil:
		what = "Explore"
	case r.Draft:
		what = "Try a draft of"
	case len(r.Scenarios) > 0:
		what = "Try some scenarios of"
	}
	return fmt.Sprintf("%s %s at %.7s", what, r.Project, r.Commit)
}

// RunID names one execution of the request, for people and for file names.
func (r Request) RunID(execution string) string {
	return fmt.Sprintf("%s-%.7s-%s", r.Project, r.Commit, digest(execution, 6))
}

// ClusterName names a run's own cluster.
func ClusterName(run string) string { return "sd-" + digest(run, 10) }

func digest(text string, length int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:length]
}

// PushInput is a commit that arrived on a branch.
type PushInput struct {
	// Request lacks its project and contract, which are in the commit.
	Request Request `json:"request"`
	// Supersedes is the branch's previous commit, if its run is to be cancelled.
	Supersedes string `json:"supersedes,omitempty"`
}

// WorkflowID is the same for every delivery of one push.
func (in PushInput) WorkflowID() string { return in.idOf(in.Request.Commit) }

// SupersededID is the workflow ID of the push that this one supersedes.
func (in PushInput) SupersededID() string { return in.idOf(in.Supersedes) }

func (in PushInput) idOf(commit string) string {
	return path.Join("push", in.Request.GitHub, in.Request.Branch, commit, in.Request.Dir)
}

// A CommitStatus is what GitHub is told about a run.
type CommitStatus struct {
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
	// Dir is the project's directory, which gives the status its context.
	Dir   string `json:"dir,omitempty"`
	Run   string `json:"run"`
	Link  string `json:"link,omitempty"`
	Ended bool   `json:"ended,omitempty"`
	// Trouble says why the commit has no run, or no verdict.
	Trouble string `json:"trouble,omitempty"`
}

// StatusFor addresses a status to the commit and the project that a request names.
func StatusFor(request Request) CommitStatus {
	return CommitStatus{Repository: request.GitHub, Commit: request.Commit, Dir: request.Directory()}
}
