package evidence

import (
	"fmt"
	"strings"

	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Search is the account of the trials that nobody wrote. It names exchanges by their ends and their verb, and has
// none of the application's words.
type Search struct {
	// Alone is false for the search that is part of a full run.
	Alone bool `json:"alone,omitempty"`
	Seed  int  `json:"seed"`
	// Assistants counts the other workers that were given its images, so that they could run trials.
	Assistants int `json:"assistants,omitempty"`
	// Moves names the ways to break a point, mildest first.
	Moves    []string        `json:"moves,omitempty"`
	Points   []Point         `json:"points,omitempty"`
	Trials   []Trial         `json:"trials,omitempty"`
	Coverage Coverage        `json:"coverage"`
	Findings []SearchFinding `json:"findings,omitempty"`
	// Unharmed is a pass with no fault that did not pass, after which nothing was searched.
	Unharmed *Scenario `json:"unharmed,omitempty"`
}

// A Point is one exchange of an operation, at which a fault can be placed.
type Point struct {
	Number    int    `json:"number"`
	Operation string `json:"operation"`
	From      string `json:"from"`
	To        string `json:"to"`
	Verb      string `json:"verb"`
	// Variety tells apart the statements or routes that have the same ends and verb. It is empty for the first.
	// Call counts the exchanges of one variety.
	Variety string `json:"variety,omitempty"`
	Call    int    `json:"call"`
	// Recovery marks one that appears only after another fault.
	Recovery bool `json:"recovery,omitempty"`
	// Moves are those that fit it.
	Moves []string `json:"moves"`
}

// Exchange names the point, without its ends.
func (p Point) Exchange() string {
	return fmt.Sprintf("%s #%d", strings.TrimSpace(p.Verb+" "+p.Variety), p.Call)
}

// A Trial is one experiment of a search.
type Trial struct {
	Number    int         `json:"number"`
	Purpose   Purpose     `json:"purpose"`
	Operation string      `json:"operation"`
	Faults    []Placement `json:"faults,omitempty"`
	// Result is empty until the trial has ended.
	Result   TrialResult    `json:"result,omitempty"`
	Codes    []verdict.Code `json:"codes,omitempty"`
	Violated []string       `json:"violated,omitempty"`
	// Proved is whether every fault took effect and was undone.
	Proved bool `json:"proved,omitempty"`
}

// A Placement is one move at the point with some number.
type Placement struct {
	Point int    `json:"point"`
	Move  string `json:"move"`
}

// A Purpose is why a trial was run.
type Purpose string

// The purposes, in the order in which a search comes to them.
const (
	Learn  Purpose = "learn"
	Try    Purpose = "try"
	Shrink Purpose = "shrink"
	Repeat Purpose = "repeat"
)

// A TrialResult is what a trial showed.
type TrialResult string

// The results.
const (
	Held  TrialResult = "held"
	Broke TrialResult = "broke"
	// Rejected means that the client got an error or no answer, so nothing was promised and the work cannot be followed.
	Rejected   TrialResult = "rejected"
	NotReached TrialResult = "not reached"
	// Unclear is a trial that was inconclusive in any other way.
	Unclear TrialResult = "unclear"
)

// Verdict is what a result says of the application.
func (r TrialResult) Verdict() verdict.Verdict {
	switch r {
	case Held:
		return verdict.Passed
	case Broke:
		return verdict.Failed
	}
	return verdict.Inconclusive
}

// Coverage counts the points of the unharmed operations, the single faults at them, and the pairs of faults.
type Coverage struct {
	Points Share `json:"points"`
	Faults Share `json:"faults"`
	Pairs  Share `json:"pairs"`
}

// A Share is how many of some things have had a trial. More pairs become known as single faults are tried.
type Share struct {
	Known int `json:"known"`
	Tried int `json:"tried"`
}

func (c Coverage) String() string {
	text := fmt.Sprintf("tried %d of %d faults at %d of %d points", c.Faults.Tried, c.Faults.Known, c.Points.Tried, c.Points.Known)
	if c.Pairs.Known > 0 {
		text += fmt.Sprintf(", and %d of %d pairs", c.Pairs.Tried, c.Pairs.Known)
	}
	return text
}

// A SearchFinding is the smallest trial of some that broke the system in the same way.
type SearchFinding struct {
	Violated []string `json:"violated"`
	Faults   int      `json:"faults"`
	// FirstTrial is the number of the first trial that showed it, and Alike counts all that did, repeats aside.
	FirstTrial int `json:"first_trial"`
	Alike      int `json:"alike"`
	// Reproduced counts the Repeats that broke again under proved faults.
	Repeats    int `json:"repeats"`
	Reproduced int `json:"reproduced"`
	// SHA256 is that of the scenario's file, which quotes the application and so is not part of the evidence.
	SHA256   string   `json:"sha256"`
	Scenario Scenario `json:"scenario"`
	// Baseline is the traffic of the same operation with no fault.
	Baseline []traffic.Kind `json:"baseline,omitempty"`
}

// Frequency says how often the finding happened again.
func (f SearchFinding) Frequency() string {
	if f.Repeats == 0 {
		return "seen once, as the search was ending, and not repeated"
	}
	text := fmt.Sprintf("reproduced in %d of %d repeats", f.Reproduced, f.Repeats)
	if f.Reproduced < f.Repeats {
		text = "rare: " + text
	}
	return text
}

// Scenarios lists the experiments whose whole record is kept.
func (s *Search) Scenarios() (all []Scenario) {
	if s == nil {
		return nil
	}
	for _, f := range s.Findings {
		all = append(all, f.Scenario)
	}
	if s.Unharmed != nil {
		all = append(all, *s.Unharmed)
	}
	return all
}
