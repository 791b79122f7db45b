package story

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// baselineOf finds the traffic of the same work with no fault. It is nil unless that passed, and its kinds are complete.
func baselineOf(run evidence.Run, s evidence.Scenario) (kinds []traffic.Kind) {
	for _, f := range cmp.Or(run.Search, new(evidence.Search)).Findings {
		if f.Scenario.Experiment == s.Experiment {
			kinds = f.Baseline
		}
	}
	for _, other := range run.Scenarios {
		sameWork := other.Rules.Operation == s.Rules.Operation && len(other.Rules.Terminal) == len(s.Rules.Terminal)
		if kinds == nil && sameWork && other.Rules.IsBaseline() && other.Judgement.Verdict == verdict.Passed && other.Experiment != nil && other.Experiment.Traffic != nil {
			kinds = other.Experiment.Traffic.Kinds
		}
	}
	if len(kinds) == traffic.MaxKinds {
		return nil
	}
	return kinds
}

// departure says how an exchange differs from the baseline. What a fault does to one is the cause, and no departure.
func (t teller) departure(l traffic.Line) string {
	if t.baseline == nil || l.Fault != "" || l.Gated || l.At < int64(t.injected()) {
		return ""
	}
	i := slices.IndexFunc(t.baseline, func(k traffic.Kind) bool { return k.Has(l) })
	if i < 0 && t.isStartUp(l) {
		return ""
	} else if i < 0 {
		return "which has no such exchange"
	}
	switch usual := t.baseline[i]; {
	case l.Duplicate:
		return "which has no duplicate"
	case usual.AtRest == 0 && l.Call+l.More > usual.Count:
		return "which has it " + times(usual.Count)
	case l.Outcome != "" && usual.Outcomes[l.Outcome] == 0:
		return "in which it never ends so"
	}
	return ""
}

// isStartUp reports whether a workload that was killed is only setting itself up again, which a baseline does before its steps.
func (t teller) isStartUp(l traffic.Line) bool {
	return l.Callee != "" && slices.ContainsFunc(t.Rules.AllFaults(), func(f evidence.FaultRules) bool {
		killed, phase := t.record.FindOf(evidence.Injecting, f.ID)
		atWork := slices.ContainsFunc(t.digest.Excerpt, func(o traffic.Line) bool {
			return o.Caller == l.Caller && o.At > int64(killed.At) && o.At < l.At && slices.ContainsFunc(t.baseline, func(k traffic.Kind) bool { return k.Has(o) })
		})
		return f.Target == l.From && (f.Kind == scenarios.ContainerKill || f.Kind == scenarios.PodDelete) && phase > 0 && l.At > int64(killed.At) && !atWork
	})
}

func (t teller) injected() evidence.Millis {
	mark, _ := t.record.Find(evidence.Injecting, 0)
	return mark.At
}

// omissions names the first work that the baseline did more often.
func (t teller) omissions() (beats []Beat) {
	const most = 4
	if t.record.Traffic == nil || len(t.digest.Kinds) == traffic.MaxKinds {
		return nil
	}
	for _, usual := range t.baseline {
		count := 0
		for _, k := range t.digest.Kinds {
			if k.Has(traffic.Line{From: usual.From, To: usual.To, Summary: usual.Summary}) {
				count = k.Count
			}
		}
		if usual.AtRest == 0 && count < usual.Count && len(beats) < most {
			words := fmt.Sprintf("by the end, %s had sent %s %s %s; the baseline does %s", path.Base(usual.From), path.Base(usual.To), t.subject(usual), times(count), times(usual.Count))
			beats = append(beats, Beat{At: t.end(), Kind: Note, Words: words, Key: len(beats) == 0})
		}
	}
	return beats
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}
