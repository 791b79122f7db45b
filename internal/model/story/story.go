// Package story tells what happened in an experiment that went wrong, from its redacted record alone.
package story

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Story is an experiment's beats in order of time.
type Story struct {
	// Actors are the pods and the other ends of exchanges, in the order in which they appear.
	Actors []string
	Beats  []Beat
}

// A Beat is one exchange or event.
type Beat struct {
	// At counts from the start of the steps.
	At   evidence.Millis
	Kind Kind
	// From is who acted or was hit, and To whom it called. Either may be empty.
	From, To string
	// Label names an exchange and its outcome, and Words says all of the beat in a sentence.
	Label, Words string
	// Held is whether a gate held it, and Lost whether it had no answer.
	Held, Lost bool
	// Departs is whether it is the first that the unharmed operation would not have had.
	Departs bool
	// Key is whether the short story has it.
	Key bool
}

// A Kind classifies a beat.
type Kind string

// The kinds.
const (
	Exchange  Kind = "exchange"
	Duplicate Kind = "duplicate"
	Fault     Kind = "fault"
	Crash     Kind = "crash"
	Note      Kind = "note"
	Violation Kind = "violation"
)

// When formats the beat's time.
func (b Beat) When() string { return fmt.Sprintf("%.2f s", b.At.Std().Seconds()) }

// Quotes maps the hashes of summaries to what may be shown of them.
type Quotes map[string]string

// Tell returns the story of one of a run's scenarios or findings.
func Tell(run evidence.Run, s evidence.Scenario, quotes Quotes) Story {
	if s.Experiment == nil {
		return Story{}
	}
	begun, phase := s.Experiment.Find(evidence.Begun, 0)
	if phase == 0 {
		return Story{}
	}
	t := teller{Scenario: s, record: *s.Experiment, quotes: quotes, baseline: baselineOf(run, s)}
	if t.record.Traffic != nil {
		t.digest = *t.record.Traffic
	}
	t.names = t.castPods()
	beats := slices.Concat(t.exchanges(), t.faults(), t.crashes(), t.turnover(), t.omissions(), t.violations())
	slices.SortStableFunc(beats, func(a, b Beat) int { return cmp.Compare(a.At, b.At) })
	story := Story{Beats: beats}
	for i, b := range beats {
		beats[i].At = max(0, b.At-begun.At)
		for _, actor := range []string{b.From, b.To} {
			if actor != "" && !slices.Contains(story.Actors, actor) {
				story.Actors = append(story.Actors, actor)
			}
		}
	}
	return story
}

// InShort is the short story of a scenario, with no quotes. One that passed has none.
func InShort(run evidence.Run, s evidence.Scenario) []string {
	if s.Judgement.Verdict == verdict.Passed {
		return nil
	}
	return Tell(run, s, nil).Short()
}

type teller struct {
	evidence.Scenario
	record evidence.Record
	digest traffic.Digest
	// baseline is nil where the run has none to compare with.
	baseline []traffic.Kind
	quotes   Quotes
	// names holds what each pod is called.
	names map[string]string
}

// Short returns the few lines that a person reads first. The findings stand beside it, so it leaves the violations out.
func (s Story) Short() (lines []string) {
	const most = 8
	for _, b := range s.Beats {
		if b.Key && b.Kind != Violation && len(lines) < most {
			lines = append(lines, b.String())
		}
	}
	return lines
}

func (b Beat) String() string { return b.When() + ": " + b.Words }
