package commit

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/scenarios"
)

// streaks says which scenarios must pass more than once. Only a run that could qualify pays for earlier failures.
func (c *Commit) streaks(ctx context.Context, chosen []scenarios.Scenario) (map[string]evidence.Streak, error) {
	request, streaks := c.run.Request, map[string]evidence.Streak{}
	var earlier []evidence.Attempt
	var err error
	if !request.Draft && len(request.Scenarios) == 0 {
		earlier, err = c.run.FleetAttempts(ctx)
	}
	for _, s := range chosen {
		streak := judge.StreakOf(s.Name, earlier, time.Now())
		if streak.Times = max(streak.Times, request.Repeat); streak.Times > 1 {
			streaks[s.Name] = streak
		}
	}
	return streaks, err
}

// inLoop goes by where the commit is kept, since anyone could write a request that says so.
func (c *Commit) inLoop() bool {
	request := c.run.Request
	return request.Loop != nil && request.Repository == c.run.Store.LoopStore(request.Loop.ID)
}

const (
	mostChangedFiles = 100
	// harnessWords are what code would look for to find out that it is under test.
	harnessWords = `shakedown|toxiproxy|198\.18\.|61917|"env-|/\.?sandbox`
)

var manifestName = regexp.MustCompile(`(?i)\.(ya?ml|tpl)$|(^|[/.])(Dockerfile|Containerfile)(\.|$)`)

// loop describes what an agent has changed. It is nil unless the commit is an agent's.
func (c *Commit) loop(ctx context.Context, loaded *project.Loaded) (*evidence.Loop, error) {
	request := c.run.Request
	if !c.inLoop() || request.Commit == request.Head {
		return nil, nil
	}
	commits := git.Store{Dir: request.Repository}
	changes, err := commits.Changes(ctx, request.Head, request.Commit, "")
	if err != nil {
		return nil, err
	}
	suspect, err := commits.Changes(ctx, request.Head, request.Commit, harnessWords)
	if err != nil {
		return nil, err
	}
	loop, secrets := &evidence.Loop{ID: request.Loop.ID, Base: request.Head}, c.run.Store.Secrets()
	for _, change := range changes {
		file := evidence.ChangedFile{Path: redact.Shorten(redact.Line(secrets.Scrub(change.Path)), 200), Change: change.Verb}
		rendered := slices.ContainsFunc(loaded.Objects, func(o manifest.Object) bool { return path.Join(request.Dir, o.File) == change.Path })
		if rendered || manifestName.MatchString(change.Path) {
			file.Flags = append(file.Flags, evidence.IsManifest)
		}
		if contract.IsOfTests(change.Path) {
			file.Flags = append(file.Flags, evidence.IsTest)
		}
		if slices.Contains(suspect, change) || strings.Contains(strings.ToLower(change.Path), "shakedown") {
			file.Flags = append(file.Flags, evidence.NamesHarness)
		}
		loop.Files = append(loop.Files, file)
	}
	slices.SortStableFunc(loop.Files, func(a, b evidence.ChangedFile) int { return len(b.Flags) - len(a.Flags) })
	loop.Files, loop.MoreFiles = loop.Files[:min(len(changes), mostChangedFiles)], max(0, len(changes)-mostChangedFiles)
	earlier, err := c.run.EarlierAttempts()
	loop.Runs = slices.DeleteFunc(earlier, func(a evidence.Attempt) bool { return !slices.Contains(request.Loop.Runs, a.Run) })
	return loop, err
}
