package runner

import (
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/scenarios"
)

func (r *Run) rulesFor(p scenarios.Project, s scenarios.Scenario) evidence.Rules {
	if quiet := r.Request.QuietPeriod; quiet != nil {
		s.Converge.Quiet = new(scenarios.Duration(*quiet))
	}
	return judge.RulesFor(p, s)
}

func outline(rules evidence.Rules) api.Outline {
	o := api.Outline{Name: rules.Name, Hypothesis: shorten(rules.Hypothesis, 300), HasControl: len(rules.Violates) > 0}
	if rules.Fault != nil {
		// A confirm is the application's word, and there are no fields to give it before an operation runs.
		o.Fault, o.NeedsTraffic = rules.Fault.Summary, rules.Fault.Kind.Traits().NeedsTraffic || rules.Fault.Confirm != ""
	}
	for _, step := range rules.Steps {
		o.Steps = append(o.Steps, api.Step{Kind: step.Kind, Summary: shorten(step.Alias+step.Condition, 90)})
	}
	return o
}

func shorten(text string, length int) string {
	if runes := []rune(text); len(runes) > length {
		return string(runes[:length-1]) + "…"
	}
	return text
}
