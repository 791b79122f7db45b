// Package evidence defines the signed account of a run. Its types are an allow-list: data that has no field here cannot
// reach a report, a notification or a verifier.
package evidence

import (
	"time"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Version is the version of the evidence format.
const Version = 2

// A Run is everything that is known about one attempt to qualify a commit.
type Run struct {
	Version int `json:"version"`
	// JudgedBy is the version of Shakedown that judged the run. Evidence of version 1 has none.
	JudgedBy string `json:"judged_by,omitempty"`
	ID       string `json:"run"`
	Project  string `json:"project"`
	// Dir is the project's directory in its repository, "." for the root. Evidence of version 1 has none.
	Dir    string `json:"dir,omitempty"`
	Commit string `json:"commit"`
	Tree   string `json:"tree"`
	Source Source `json:"source"`
	// Partial marks a run that was asked for certain scenarios. Even if those are all, it had no streaks and no search.
	Partial bool `json:"partial,omitempty"`
	// Draft marks a run of a working tree or an unreviewed contract.
	Draft    bool      `json:"draft,omitempty"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended"`
	Contract Contract  `json:"contract"`
	Cluster  Cluster   `json:"cluster,omitzero"`
	// Isolation names the sandbox that the candidate's commands ran in.
	Isolation string `json:"isolation,omitempty"`
	// KeyExposed is true where they had none, and the operator had not accepted that.
	KeyExposed bool       `json:"key_exposed,omitempty"`
	Images     []Image    `json:"images,omitempty"`
	Stages     []Stage    `json:"stages"`
	Scenarios  []Scenario `json:"scenarios"`
	// Search is there if the run was to explore, whether or not it got that far.
	Search *Search `json:"search,omitempty"`
	// Attempts are the earlier runs of the same tree or build, under the same contract, that are known to the signing
	// installation or its fleet.
	Attempts []Attempt `json:"attempts,omitempty"`
	// Loop is there if a coding agent made the commit in a fix loop.
	Loop    *Loop   `json:"loop,omitempty"`
	Outcome Outcome `json:"outcome"`
}

// A Source says where observations came from.
type Source string

// The sources.
const (
	Runtime Source = "runtime"
	Fixture Source = "fixture"
)

// A Contract identifies what the candidate was held to.
type Contract struct {
	Digest string `json:"digest"`
	// Reviewer is empty unless a trusted reviewer signed this digest.
	Reviewer    string `json:"reviewer,omitempty"`
	ReviewerKey string `json:"reviewer_key,omitempty"`
	Serial      int    `json:"serial,omitempty"`
	// Scenarios names all of the contract's scenarios, whether or not they were chosen.
	Scenarios []string `json:"scenarios"`
	// PublishedOnly lets the run qualify with no image built from the commit.
	PublishedOnly bool `json:"published_only,omitempty"`
	// LockVersion is that of the review's format. Version 1 covers less.
	LockVersion int `json:"lock_version,omitempty"`
	// NewerSerial is set where a later review exists, on another line of history.
	NewerSerial int `json:"newer_serial,omitempty"`
	// VanishedTests were there at the review, and are not in the commit.
	VanishedTests []string `json:"vanished_tests,omitempty"`
}

// A Cluster identifies where the candidate ran.
type Cluster struct {
	Provider string `json:"provider"`
	// UID is that of the kube-system namespace.
	UID        string `json:"uid"`
	Kubernetes string `json:"kubernetes"`
	// IsolatesNamespaces is whether a test pod showed that it was fenced. It is absent if none was tried.
	IsolatesNamespaces *bool  `json:"isolates_namespaces,omitempty"`
	PodSecurity        string `json:"pod_security,omitempty"`
}

// An Image is one image of the candidate.
type Image struct {
	Repository string `json:"repository"`
	// Digest is that of the image's manifest, and ID that of its configuration.
	Digest string `json:"digest"`
	ID     string `json:"id"`
	// Origin is absent from evidence of version 1.
	Origin Origin `json:"origin,omitempty"`
	// Commit is that of an Earlier image.
	Commit string `json:"commit,omitempty"`
}

// An Origin says whether an image holds the commit's own code.
type Origin string

// The origins. A program that was compiled from another module's code counts as pulled.
const (
	Built  Origin = "built"
	Pulled Origin = "pulled"
	// Supplied is an operator's file, in place of a published image.
	Supplied Origin = "supplied"
	// Earlier is an image that a rollout upgrades from.
	Earlier Origin = "earlier"
	// Weakened is built from the source as a control has patched it.
	Weakened Origin = "control"
)

// A StageName names one stage of a run.
type StageName string

// The stages, in order. Report and teardown happen after signing, so evidence never lists them.
const (
	Checkout StageName = "checkout"
	CI       StageName = "ci"
	Build    StageName = "build"
	Deploy   StageName = "deploy"
	E2E      StageName = "e2e"
	Chaos    StageName = "chaos"
	Explore  StageName = "explore"
	Report   StageName = "report"
	Teardown StageName = "teardown"
)

// Judged lists the stages that decide the verdict of a run on a cluster that has no search.
func Judged() []StageName { return []StageName{Checkout, CI, Build, Deploy, E2E, Chaos} }

// RequiredStages lists the stages that this run must pass. A rehearsal builds and deploys nothing.
func (r Run) RequiredStages() []StageName {
	switch {
	case r.Source == Fixture:
		return []StageName{Checkout, Chaos}
	case r.OnlySearched():
		return []StageName{Checkout, CI, Build, Deploy, Explore}
	case r.Search != nil:
		return append(Judged(), Explore)
	}
	return Judged()
}

// OnlySearched reports whether the run was a search, with none of the contract's scenarios.
func (r Run) OnlySearched() bool { return r.Search != nil && r.Search.Alone }

// A Stage is the outcome of one stage.
type Stage struct {
	Name    StageName       `json:"name"`
	Verdict verdict.Verdict `json:"verdict"`
	// Skipped marks a stage that never began, because an earlier one did not pass.
	Skipped     bool             `json:"skipped,omitempty"`
	Started     time.Time        `json:"started,omitzero"`
	Ended       time.Time        `json:"ended,omitzero"`
	Findings    verdict.Findings `json:"findings,omitempty"`
	FailedTests []string         `json:"failed_tests,omitempty"`
}

// An Outcome is the judgement of a whole run.
type Outcome struct {
	Verdict   verdict.Verdict `json:"verdict"`
	Qualifies bool            `json:"qualifies"`
	Codes     []verdict.Code  `json:"codes"`
	// Reasons say why the run does not qualify.
	Reasons []string `json:"reasons,omitempty"`
}
