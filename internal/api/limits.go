package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/shakedown/shakedown/scenarios"
)

// Limits are the longest that a contract lets each stage take. Activity timeouts are derived from them.
type Limits struct {
	CI     time.Duration `json:"ci,omitempty"`
	Build  time.Duration `json:"build,omitempty"`
	Deploy time.Duration `json:"deploy,omitempty"`
	E2E    time.Duration `json:"e2e,omitempty"`
	// Step bounds any one step of any experiment.
	Step time.Duration `json:"step,omitempty"`
}

// imageLimit covers building one image and exporting it, which may each take 30 minutes.
const imageLimit = time.Hour

// LimitsOf adds up the time limits in a contract.
func LimitsOf(project scenarios.Project, all []scenarios.Scenario) Limits {
	limits := Limits{Build: time.Duration(len(project.Images)) * imageLimit, Deploy: project.Deploy.Timeout.Std()}
	for _, command := range project.CI {
		limits.CI += command.Timeout.Std()
	}
	for _, command := range project.E2E {
		limits.E2E += command.Timeout.Std()
	}
	for _, scenario := range all {
		limits.Step = max(limits.Step, scenarioLimit(scenario))
	}
	for _, operation := range project.Operations {
		limits.Step += probesLimit(slices.Concat(operation.Setup, operation.Start, operation.Observe)...)
	}
	limits.Step += limits.Deploy
	return limits
}

func scenarioLimit(s scenarios.Scenario) time.Duration {
	limit := s.Converge.Deadline.Std() + optional(s.Converge.Quiet)
	for _, step := range s.Steps {
		limit += step.Within.Std() + step.For.Std()
		if step.Do != nil {
			limit += probesLimit(*step.Do)
		}
	}
	if f := s.Fault; f != nil {
		limit += f.Within.Std() + f.Delay().Std() + optional(f.For) + optional(f.Grace) + probesLimit(slices.Concat(f.Inject, f.Restore)...)
	}
	return limit
}

func probesLimit(probes ...scenarios.Probe) (limit time.Duration) {
	for _, probe := range probes {
		repeat := cmp.Or(probe.Repeat, &scenarios.Repeat{Count: 1})
		limit += time.Duration(repeat.Count) * (probe.Timeout + repeat.Every).Std()
	}
	return limit
}

func optional(d *scenarios.Duration) time.Duration { return cmp.Or(d, new(scenarios.Duration)).Std() }
