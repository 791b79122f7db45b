// Package telegram tells a chat how a run is going.
package telegram

import (
	"cmp"
	"fmt"
	"html"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Moment is the reason for a message.
type Moment string

// The moments.
const (
	Start          Moment = "start"
	Progress       Moment = "progress"
	End            Moment = "end"
	RollbackFailed Moment = "rollback_failed"
	NeedsPerson    Moment = "needs_person"
)

// An Update is what one message says. What is empty is left out.
type Update struct {
	Moment  Moment             `json:"moment"`
	Project string             `json:"project"`
	Commit  string             `json:"commit"`
	Subject string             `json:"subject,omitempty"`
	Run     string             `json:"run,omitempty"`
	Stage   evidence.StageName `json:"stage,omitempty"`
	Counts  api.Counts         `json:"counts,omitzero"`
	// Search is how far a search has come.
	Search string `json:"search,omitempty"`
	// Violation is the first finding so far.
	Violation string        `json:"violation,omitempty"`
	Elapsed   time.Duration `json:"elapsed,omitempty"`
	Link      string        `json:"link,omitempty"`
	// Verdict and Qualifies are used only when Moment is End.
	Verdict   verdict.Verdict `json:"verdict,omitempty"`
	Qualifies bool            `json:"qualifies,omitempty"`
	// Reason says why the run does not qualify, which rollback failed, or why a person is needed.
	Reason string `json:"reason,omitempty"`
	// Attempt counts from 1 in a fix loop, which may make Attempts of them.
	Attempt  int `json:"attempt,omitempty"`
	Attempts int `json:"attempts,omitempty"`
}

// Each part has a bound of its own, in characters, so that a long one never pushes out the others.
// Together they stay under Telegram's 4096 UTF-16 units even where every character takes two.
const (
	maxName     = 80
	maxSubject  = 120
	maxSentence = 400
	maxLink     = 800
)

// Compose writes the message in Telegram's HTML. The state and the project come first, for a lock screen's one line.
func Compose(u Update) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }

	icon, headline := u.headline()
	add("%s <b>%s</b> · %s", icon, headline, code(u.Project, maxName))
	if u.Commit != "" {
		add("%s", code(fmt.Sprintf("%.8s %s", u.Commit, u.Subject), maxSubject))
	}
	add("")
	switch {
	case u.Attempt > 0 && u.Attempts > 0:
		add("Fix attempt: %d of %d", u.Attempt, u.Attempts)
	case u.Attempt > 0:
		add("Fix attempt: %d", u.Attempt)
	}
	if u.Stage != "" && u.Moment != End {
		add("Stage: %s", text(string(u.Stage), maxName))
	}
	if u.Counts.Total > 0 {
		add("Scenarios: %s", tally(u.Counts, u.Moment == End))
	}
	if u.Search != "" {
		add("Search: %s", code(u.Search, 2*maxName))
	}
	if u.Violation != "" {
		add("First violation: %s", code(u.Violation, maxSentence))
	}
	if u.Reason != "" {
		add("Why: %s", code(u.Reason, maxSentence))
	}
	if u.Moment == RollbackFailed {
		add("The fault may still be in place. Inspect the environment, then run %s",
			code("shakedown recover "+cmp.Or(u.Run, "RUN"), 2*maxName))
	}
	switch {
	case u.Elapsed < time.Second:
	case u.Moment == End:
		add("Took: %s", span(u.Elapsed))
	default:
		add("So far: %s", span(u.Elapsed))
	}
	// The address is written out because Telegram drops an anchor whose host it dislikes, such as localhost.
	if u.Link != "" && len(u.Link) <= maxLink {
		add("%s", text(u.Link, maxLink))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func (u Update) headline() (icon, words string) {
	switch {
	case u.Moment == Start:
		return "▶️", "Started"
	case u.Moment == RollbackFailed:
		return "🚨", "Rollback failed"
	case u.Moment == NeedsPerson:
		return "✋", "Needs a person"
	case u.Moment != End:
		return "⏳", "Running"
	case u.Verdict == verdict.Passed && u.Qualifies:
		return "✅", "Qualifies"
	case u.Verdict == verdict.Passed:
		return "⚠️", "Passed, but does not qualify"
	case u.Verdict == verdict.Failed:
		return "❌", "Failed"
	case u.Verdict == verdict.Refused:
		return "⛔", "Refused"
	}
	return "❓", "Inconclusive"
}

func tally(c api.Counts, ended bool) string {
	rest := c.Total - c.Passed - c.Failed - c.Inconclusive
	if rest == c.Total && !ended {
		return fmt.Sprintf("%d to go", rest)
	}
	words := fmt.Sprintf("%d of %d passed", c.Passed, c.Total)
	if c.Failed > 0 {
		words += fmt.Sprintf(", %d failed", c.Failed)
	}
	if c.Inconclusive > 0 {
		words += fmt.Sprintf(", %d inconclusive", c.Inconclusive)
	}
	switch {
	case rest > 0 && ended:
		words += fmt.Sprintf(", %d not run", rest)
	case rest > 0:
		words += fmt.Sprintf(", %d to go", rest)
	}
	return words
}

func span(d time.Duration) string {
	seconds := int(d / time.Second)
	switch {
	case d >= time.Hour:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	case d >= 10*time.Minute:
		return fmt.Sprintf("%d min", seconds/60)
	case d >= time.Minute:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%d s", seconds)
}

// code formats untrusted text so that Telegram makes no links, mentions or commands of it.
func code(s string, limit int) string { return "<code>" + text(s, limit) + "</code>" }

// text shortens and escapes a line, in that order, so that no HTML entity is cut in two.
func text(s string, limit int) string {
	return html.EscapeString(redact.Shorten(redact.Line(s), limit))
}
