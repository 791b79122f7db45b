package report

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/story"
)

// A sequence is a story as a diagram. Each beat is a row with a drawing of its own, so its words wrap on a narrow screen.
type sequence struct {
	Actors []actor
	Rows   []row
}

type actor struct {
	Name string
	X    percent
}

type row struct {
	story.Beat
	// Start is the actor's lifeline, where the beat has one, and End the callee's.
	Start, End *percent
}

// Leftward reports whether an arrow points to the left.
func (r row) Leftward() bool { return *r.End < *r.Start }

// Marks name what is special about a row, in words as well as in colour.
func (r row) Marks() (marks []string) {
	if r.Kind != story.Exchange && r.Kind != story.Note {
		marks = append(marks, string(r.Kind))
	}
	if r.Held {
		marks = append(marks, "gate")
	}
	if r.Departs {
		marks = append(marks, "first departure from the baseline")
	}
	return marks
}

// sequenceOf returns nil for a story in which nobody acts.
func sequenceOf(s story.Story) *sequence {
	if len(s.Actors) == 0 {
		return nil
	}
	diagram := &sequence{}
	for i, name := range s.Actors {
		diagram.Actors = append(diagram.Actors, actor{clip(name, 40), 100 * (percent(i) + 0.5) / percent(len(s.Actors))})
	}
	lifeline := func(name string) *percent {
		if i := slices.Index(s.Actors, name); i >= 0 {
			return &diagram.Actors[i].X
		}
		return nil
	}
	for _, b := range s.Beats {
		diagram.Rows = append(diagram.Rows, row{b, lifeline(b.From), lifeline(b.To)})
	}
	return diagram
}
