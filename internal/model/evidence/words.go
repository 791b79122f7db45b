package evidence

import (
	"fmt"
	"strings"

	"github.com/shakedown/shakedown/scenarios"
)

var events = map[Event]string{
	Unharmed:   "pass with no fault begun",
	Injecting:  "injecting the fault",
	Applied:    "fault applied",
	Activated:  "fault proved active",
	Restoring:  "restoration begun",
	Restored:   "restoration proved",
	Converging: "waiting for the application to settle",
	Settled:    "settled; watching for late effects",
	Ended:      "ended",
}

// Describe puts a mark in words. It is empty for one that people need not see.
func (r Rules) Describe(mark Mark) string {
	if mark.Event == StepBegun && mark.Step >= 1 && mark.Step <= len(r.Steps) {
		return fmt.Sprintf("step %d: %s", mark.Step, r.Steps[mark.Step-1].words())
	}
	if words := events[mark.Event]; words != "" && mark.Fault != "" {
		return mark.Fault + ": " + words
	}
	return events[mark.Event]
}

func (step StepRules) words() string {
	switch step.Kind {
	case scenarios.StepWait:
		return fmt.Sprintf("wait for %s, within %s", step.Condition, step.Time)
	case scenarios.StepKeep:
		return fmt.Sprintf("keep %s, for %s", step.Condition, step.Time)
	}
	return strings.TrimSpace(string(step.Kind) + " " + step.Alias)
}
