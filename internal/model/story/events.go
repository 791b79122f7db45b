package story

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

var blows = map[scenarios.FaultKind]string{
	scenarios.ContainerKill: "was killed", scenarios.PodDelete: "was deleted", scenarios.ProcessPause: "was frozen",
}

func (t teller) victim(f evidence.FaultRules) string {
	if proof := t.record.Fault(f.ID).Activation; proof != nil && f.Kind.HasVictim() {
		pod, _ := proof.Facts["pod"].Native().(string)
		return pod
	}
	return ""
}

func (t teller) faults() (beats []Beat) {
	for _, f := range t.Rules.AllFaults() {
		injected, phase := t.record.FindOf(evidence.Injecting, f.ID)
		if phase == 0 {
			continue
		}
		b := Beat{At: injected.At, Kind: Fault, From: t.names[t.victim(f)], Words: "the fault began: " + f.Summary, Key: true}
		if blow := blows[f.Kind]; blow != "" && b.From != "" {
			b.Words = b.From + " " + blow
		} else if b.From != "" {
			b.Words += ", on " + b.From
		}
		beats = append(beats, b)
		if undone, phase := t.record.FindOf(evidence.Restoring, f.ID); phase > 0 && f.Kind.Lasts() {
			beats = append(beats, Beat{At: undone.At, Kind: Fault, From: b.From, Words: "the fault was undone"})
			if f.ID != "" {
				beats[len(beats)-1].Words = "fault " + f.ID + " was undone"
			}
		}
	}
	return beats
}

func (t teller) crashes() (beats []Beat) {
	for i, c := range t.record.OwnCrashes(t.Rules) {
		words := fmt.Sprintf("%s crashed: container %s exited with code %d (%s)", t.names[c.Pod], c.Container, c.Code, c.Reason)
		beats = append(beats, Beat{At: c.At, Kind: Crash, From: t.names[c.Pod], Words: words, Key: i == 0})
	}
	return beats
}

func (t teller) turnover() (beats []Beat) {
	for _, workload := range slices.Sorted(maps.Keys(t.record.Turnover)) {
		words := fmt.Sprintf("by the end, %d of the processes inside %s had ended and been replaced", t.record.Turnover[workload], path.Base(workload))
		beats = append(beats, Beat{At: t.end(), Kind: Crash, Words: words, Key: true})
	}
	return beats
}

// violations dates each by when it was first seen. One that a duplicate caused may be seen by a sample that began before it.
func (t teller) violations() (beats []Beat) {
	const most = 3
	for _, f := range t.Judgement.Findings {
		if f.Code.Verdict() != verdict.Failed || len(beats) == most {
			continue
		}
		var since evidence.Millis
		if i := slices.IndexFunc(t.Judgement.Checks, func(c evidence.Check) bool { return c.Name == f.Check }); i >= 0 {
			since = t.Judgement.Checks[i].Since
		}
		beats = append(beats, Beat{At: max(cmp.Or(since, t.end()), t.cause(f)), Kind: Violation, Words: f.Sentence(), Key: true})
	}
	return beats
}

func (t teller) cause(f verdict.Finding) evidence.Millis {
	for _, l := range t.digest.Excerpt {
		if l.Duplicate && f.Check == field.DuplicateCalls {
			return evidence.Millis(l.At)
		}
	}
	return 0
}

// end is no earlier than any other beat.
func (t teller) end() evidence.Millis {
	end := t.record.Marks[len(t.record.Marks)-1].At
	for _, l := range t.digest.Excerpt {
		end = max(end, evidence.Millis(l.At))
	}
	return end
}
