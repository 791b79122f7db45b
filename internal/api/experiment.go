package api

import (
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// An ExperimentID names one scenario of a run, or its control.
type ExperimentID struct {
	Run      string `json:"run"`
	Scenario string `json:"scenario"`
	Control  bool   `json:"control,omitempty"`
	// Repeat is 0 for the first time, and 1 for the second.
	Repeat int `json:"repeat,omitempty"`
}

// Name is unique in the run, because no scenario's name contains a dot.
func (e ExperimentID) Name() string {
	if e.Control {
		return e.Scenario + ".control"
	} else if e.Repeat > 0 {
		return e.Scenario + "." + strconv.Itoa(e.Repeat+1)
	}
	return e.Scenario
}

// ExperimentNamed undoes Name.
func ExperimentNamed(run, name string) ExperimentID {
	scenario, suffix, _ := strings.Cut(name, ".")
	time, _ := strconv.Atoi(suffix)
	return ExperimentID{Run: run, Scenario: scenario, Control: suffix == "control", Repeat: max(0, time-1)}
}

// Namespace is unique in the cluster, and fits a DNS label.
func (e ExperimentID) Namespace() string { return NamespaceName(e.Run, e.Name()) }

// NamespaceName turns a name that is unique in a run into one that is unique in the cluster. A pod can read its
// namespace's name, so that says nothing of the run or the scenario.
func NamespaceName(run, name string) string { return "env-" + digest(run+"/"+name, 12) }

// FaultSeparator joins the name of an experiment to the ID of one of its several faults.
const FaultSeparator = "@"

// A FaultID names one fault of an experiment. Fault is empty for a single one.
type FaultID struct {
	ExperimentID
	Fault string `json:"fault,omitempty"`
}

func (f FaultID) String() string {
	return strings.TrimSuffix(f.Name()+FaultSeparator+f.Fault, FaultSeparator)
}

// A StepID names an experiment, and one of its faults or steps where that matters. Steps count from 1.
type StepID struct {
	FaultID
	Step int `json:"step,omitempty"`
}

// Next tells the workflow what to do after a step.
type Next string

const (
	// Continue takes the next step.
	Continue Next = "continue"
	// Converge skips the remaining steps, but still observes how the system ends.
	Converge Next = "converge"
	// Stop skips to restoration and judgement.
	Stop Next = "stop"
)

// Progress is all that workflow history learns from a step.
type Progress struct {
	Next Next `json:"next"`
	// Journal is the state of the fault that the step was about, if it was about one.
	Journal journal.State  `json:"journal,omitempty"`
	Codes   []verdict.Code `json:"codes,omitempty"`
	// Hold says that some fault must stay in force for longer, and Quiet that a quiet period has begun.
	Hold  bool `json:"hold,omitempty"`
	Quiet bool `json:"quiet,omitempty"`
}

// An ExperimentResult is the short form of an experiment's judgement.
type ExperimentResult = judge.Result
