package api

import "path"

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
