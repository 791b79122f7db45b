package report

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A picture is laid out in percent horizontally and in pixels vertically, so that it fits any screen while its text
// keeps its size. These constants are in pixels.
const (
	bandHeight = 22
	laneHeight = 42
	barHeight  = 20
	axisHeight = 26
	glyphWidth = 6.7
	// These are a picture's minimum widths on a phone and on a larger screen. A label is drawn only if it fits.
	narrowWidth = 280
	wideWidth   = 460
)

// A percent is a place or a length on the time axis.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// An extent is a stretch of the time axis.
type extent struct{ X, Width percent }

func (e extent) End() percent { return e.X + e.Width }

// An axis maps an experiment's time to a picture's width.
type axis struct{ from, to evidence.Millis }

func (a axis) extent(from, to evidence.Millis) extent {
	at := func(t evidence.Millis) percent {
		return min(max(100*percent(t-a.from)/percent(max(a.to-a.from, 1)), 0), 100)
	}
	return extent{at(from), max(at(to)-at(from), 0)}
}

type picture struct {
	// Floor is where the lanes end and the axis begins.
	Floor, Height int
	Windows       []window
	// Recovery follows the last window.
	Recovery *band
	Lanes    []lane
	Gaps     []extent
	Ticks    []tick
}

// A window is the time for which a fault was proved active.
type window struct {
	band
	// Fault is an ID.
	Fault string
	// Onset runs from the injection to its proof. A fault has often had its effect by then.
	Onset *band
}

func (a axis) window(e evidence.Record, opened evidence.Mark) window {
	closed, phase := e.FindOf(evidence.Restoring, opened.Fault)
	if phase == 0 {
		closed.At = end(e)
	}
	w := window{band: a.band(opened.At, closed.At), Fault: clip(opened.Fault, 40)}
	if injected, phase := e.FindOf(evidence.Injecting, opened.Fault); phase > 0 {
		w.Onset = new(a.band(injected.At, opened.At))
	}
	return w
}

func (a axis) band(from, to evidence.Millis) band {
	return band{a.extent(from, to), span((to - from).Std())}
}

type band struct {
	extent
	Took string
}

type tick struct {
	X     percent
	Label string
}

// A lane is one field over time.
type lane struct {
	Name, Last string
	Y          int
	Wrong      bool
	Segments   []segment
}

// A segment is a stretch with one value. A number is a bar as high as its share of the lane's largest.
type segment struct {
	extent
	Value, Label string
	Top, Height  int
	Class        string
	// Narrow is whether the label fits on a phone.
	Narrow bool

	from   evidence.Millis
	number *float64
}

// draw returns nil where nothing was observed.
func draw(e evidence.Record, names []string, checks []evidence.Check, recovery *evidence.Millis) *picture {
	origin, snapshots := sinceBegun(e)
	if len(snapshots) == 0 {
		return nil
	}
	// The margin keeps the last value visible even if the experiment ended as soon as it was observed.
	a := axis{origin, end(e) + (end(e)-origin)/16}
	p := &picture{Floor: bandHeight + len(names)*laneHeight + 4, Ticks: a.ticks()}
	p.Height = p.Floor + axisHeight
	for _, mark := range e.Marks {
		if mark.Event == evidence.Activated {
			p.Windows = append(p.Windows, a.window(e, mark))
		}
	}
	if closed, phase := e.Find(evidence.Restoring, 0); phase > 0 && recovery != nil && len(p.Windows) > 0 {
		p.Recovery = new(a.band(closed.At, closed.At+*recovery))
	}
	for i, name := range names {
		l := lane{Name: clip(name, 40), Y: bandHeight + i*laneHeight, Wrong: isWrong(checks, name), Segments: segments(name, snapshots)}
		l.place(a)
		p.Lanes = append(p.Lanes, l)
	}
	for _, s := range snapshots {
		if s.Gap > 0 {
			p.Gaps = append(p.Gaps, a.extent(s.From-s.Gap, s.From))
		}
	}
	return p
}

func isWrong(checks []evidence.Check, name string) bool {
	return slices.ContainsFunc(checks, func(c evidence.Check) bool { return c.Name == name && c.Verdict == verdict.Failed })
}

func segments(name string, snapshots []evidence.Snapshot) []segment {
	var all []segment
	for _, s := range snapshots {
		next := segment{Value: shown(s.Fields, name), from: s.From}
		if len(all) > 0 && all[len(all)-1].Value == next.Value {
			continue
		}
		value, known := s.Fields[name]
		if n, isNumber := value.Number(); isNumber {
			next.number = &n
		}
		next.Label = label(value)
		if !known {
			next.Class, next.Label = unknown, "?"
		}
		all = append(all, next)
	}
	return all
}

// label abbreviates a value. The timeline shows it in full.
func label(value field.Value) string {
	if items, isList := value.Items(); isList && len(value.String()) > 20 {
		return Plural(len(items), "item")
	}
	return clip(value.Text(), 20)
}

func (l *lane) place(a axis) {
	var largest float64
	for _, s := range l.Segments {
		if s.number != nil {
			largest = max(largest, *s.number)
		}
	}
	last := len(l.Segments) - 1
	l.Last = clip(l.Segments[last].Label, max(40-utf8.RuneCountInString(l.Name), 6))
	if l.Wrong && l.Segments[last].Class != unknown {
		l.Segments[last].Class = "wrong"
	}
	for i := range l.Segments {
		s, until := &l.Segments[i], a.to
		if i < last {
			until = l.Segments[i+1].from
		}
		s.extent, s.Height = a.extent(s.from, until), barHeight
		if s.number != nil {
			s.Height = 1
			if *s.number > 0 {
				s.Height = max(int(barHeight**s.number/largest), 3)
			}
		}
		s.Top = laneHeight - s.Height
		needs := percent(100 * (glyphWidth*float64(utf8.RuneCountInString(s.Label)) + 4))
		s.Narrow = needs/narrowWidth <= s.Width
		if needs/wideWidth > s.Width {
			s.Label = ""
		}
	}
}

// ticks marks round times, five at most.
func (a axis) ticks() []tick {
	length := float64(max(a.to-a.from, 10))
	step := math.Pow(10, math.Floor(math.Log10(length/5)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if length/(step*factor) <= 5 {
			step *= factor
			break
		}
	}
	var ticks []tick
	for t := 0.0; t < 0.9*length; t += step {
		ticks = append(ticks, tick{percent(100 * t / length), fmt.Sprintf("%g s", t/1000)})
	}
	return ticks
}

// HasUnknown reports whether the legend must explain an unknown value.
func (p picture) HasUnknown() bool {
	return slices.ContainsFunc(p.Lanes, func(l lane) bool {
		return slices.ContainsFunc(l.Segments, func(s segment) bool { return s.Class == unknown })
	})
}
