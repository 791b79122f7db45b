package evidence

import (
	"time"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// An Attempt is an earlier run.
type Attempt struct {
	Run     string          `json:"run"`
	Commit  string          `json:"commit"`
	Ended   time.Time       `json:"ended,omitzero"`
	Verdict verdict.Verdict `json:"verdict"`
	Codes   []verdict.Code  `json:"codes"`
	Tree    string          `json:"tree,omitempty"`
	// Build is a digest of the images and the rendered objects.
	Build string `json:"build,omitempty"`
	Draft bool   `json:"draft,omitempty"`
	// Partial marks a run of only some scenarios.
	Partial bool             `json:"partial,omitempty"`
	Scores  map[string]Score `json:"scores,omitempty"`
}

// A Loop is what led up to a commit in a fix loop.
type Loop struct {
	ID string `json:"id"`
	// Base is the commit that the agent was given.
	Base string `json:"base"`
	// Runs are all that the loop has made so far.
	Runs []Attempt `json:"runs,omitempty"`
	// Files differ from Base. The flagged ones come first, and MoreFiles counts those that were left out.
	Files     []ChangedFile `json:"files,omitempty"`
	MoreFiles int           `json:"more_files,omitempty"`
}

// A ChangedFile is one that an agent has added, changed or deleted.
type ChangedFile struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	Flags  []Flag `json:"flags,omitempty"`
}

// A Flag is a reason for a reviewer to read a changed file first.
type Flag string

// The flags.
const (
	IsManifest   Flag = "manifest"
	IsTest       Flag = "test"
	NamesHarness Flag = "names the harness"
)
