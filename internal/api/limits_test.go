package api

import (
	"testing"
	"time"

	"github.com/shakedown/shakedown/scenarios"
)

func TestLimitsCoverWhatTheContractAllows(t *testing.T) {
	minutes := func(n time.Duration) scenarios.Duration { return scenarios.Duration(n * time.Minute) }
	stream := scenarios.Probe{Timeout: minutes(1), Repeat: &scenarios.Repeat{Count: 100, Every: minutes(1)}}
	project := scenarios.Project{
		CI:         []scenarios.Command{{Timeout: minutes(30)}, {Timeout: minutes(90)}},
		E2E:        []scenarios.Command{{Timeout: minutes(7)}},
		Images:     map[string]scenarios.Image{"web": {}, "worker": {}},
		Deploy:     scenarios.Deploy{Timeout: minutes(3)},
		Operations: map[string]scenarios.Operation{"job": {Start: []scenarios.Probe{stream}}},
	}
	short := scenarios.Scenario{Converge: scenarios.Converge{Deadline: minutes(1)}}
	long := scenarios.Scenario{
		Steps:    []scenarios.Step{{Within: minutes(10)}, {For: minutes(20)}, {Kind: scenarios.StepInject}},
		Fault:    &scenarios.Fault{For: new(minutes(40))},
		Converge: scenarios.Converge{Deadline: minutes(2), Quiet: new(minutes(5))},
	}
	want := Limits{CI: 2 * time.Hour, Build: 2 * time.Hour, Deploy: 3 * time.Minute, E2E: 7 * time.Minute, Step: (3 + 200 + 77) * time.Minute}
	if got := LimitsOf(project, []scenarios.Scenario{long, short}); got != want {
		t.Errorf("want %+v, got %+v", want, got)
	}
}
