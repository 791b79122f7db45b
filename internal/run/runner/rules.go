package runner

import (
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
