package trials

import (
	"fmt"
	"strings"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/search"
)

func began(s *search.Search, trial evidence.Trial) api.Event {
	detail := s.Story(trial)
	if trial.Purpose != evidence.Try {
		detail = fmt.Sprintf("%s %s: %s", trial.Purpose, trial.Operation, detail)
	}
	return api.Event{Stage: evidence.Explore, Experiment: api.TrialName(trial.Number), State: api.Started, Detail: detail}
}

func ended(s *search.Search, trial evidence.Trial) api.Event {
	event, result := began(s, trial), string(trial.Result)
	switch trial.Result {
	case evidence.Broke:
		result += " " + strings.Join(trial.Violated, ", ")
	case evidence.Unclear:
		result += fmt.Sprint(" ", trial.Codes)
	}
	event.State, event.Detail = trial.Result.Verdict().String(), result+"; "+event.Detail
	return event
}

func standing(s evidence.Search) string {
	if len(s.Points) == 0 {
		return "learning the operations"
	}
	text := s.Coverage.String()
	for _, f := range s.Findings {
		if f.Reproduced > 0 {
			text += fmt.Sprintf("; found %s", f.Scenario.Rules.Name)
		}
	}
	return text
}
