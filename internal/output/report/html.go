package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/story"
)

//go:embed page
var pageFiles embed.FS

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"capital": capital, "date": date, "short": short, "span": span, "status": statusOf, "worstFirst": worstFirst, "byCode": byCode,
	// A next step has commands in backquotes, so its odd-numbered pieces are commands.
	"pieces":    func(text string) []string { return strings.Split(text, "`") },
	"odd":       func(i int) bool { return i%2 == 1 },
	"informant": func(by evidence.Informant) string { return informants[by] },
	"yes":       func(b *bool) bool { return *b },
}).ParseFS(pageFiles, "page/*"))

var informants = map[evidence.Informant]string{
	evidence.ByHarness: "counted by the harness", evidence.ByApplication: "reported by the application", evidence.ByBoth: "the application's report against the harness's count",
}

const (
	maxTopProblems = 5
	maxOpen        = 10
)

type page struct {
	evidence.Run
	Title, Tally, HashNote string
	Status                 status
	Qualifies              bool
	Took                   time.Duration
	WhyNot                 []string
	Caveats                []caveat
	Problems               []problem
	MoreProblems           int
	Pipeline               []bar
	Sections               []section
	Map                    *searchMap
}

// A bar is a stage on the run's time axis.
type bar struct {
	stage
	extent
}

// A section is one scenario in the page.
type section struct {
	entry
	Open bool
	// Story and Sequence are empty unless it went wrong.
	Story    []string
	Sequence *sequence
	Sides    []side
}

// A side is a scenario's experiment, or its control.
type side struct {
	*evidence.Record
	IsControl bool
	// Faults is empty for a baseline. Each should have proofs of activation and restoration.
	Faults     []fault
	Picture    *picture
	MoreFields int
	Checks     []evidence.Check
	Timeline   []moment
}

// HTML renders report.html: one file, with no scripts, that loads nothing.
func HTML(run evidence.Run) ([]byte, error) {
	all := entries(run)
	p := page{
		Run: run, Title: title(run), Tally: tally(run), HashNote: hashNote, Status: overall(run), Qualifies: qualifies(run),
		Took: between(run.Started, run.Ended), WhyNot: whyNot(run), Caveats: caveats(run),
		Pipeline: pipeline(run), Sections: sections(run, all), Map: mapOf(run.Search, all),
	}
	p.Problems, p.MoreProblems = head(problems(run), maxTopProblems)
	var out bytes.Buffer
	if err := pageTemplate.Execute(&out, p); err != nil {
		return nil, fmt.Errorf("render report.html: %w", err)
	}
	return []byte(redact.Printable(out.String())), nil
}

func pipeline(run evidence.Run) []bar {
	since := func(t time.Time) evidence.Millis { return evidence.Millis(between(run.Started, t).Milliseconds()) }
	var bars []bar
	for _, s := range stages(run) {
		b := bar{s, axis{0, since(run.Ended)}.extent(since(s.Started), since(s.Ended))}
		b.Width = max(b.Width, 0.5)
		b.X = min(b.X, 100-b.Width)
		bars = append(bars, b)
	}
	return bars
}

// sections expands the scenarios that went wrong. If all passed, it expands the first with a fault, as an example.
func sections(run evidence.Run, entries []entry) []section {
	var all []section
	for i, e := range entries {
		all = append(all, section{entry: e, Open: e.Status <= inconclusive && i < maxOpen, Sides: sides(e.Scenario)})
		if e.Status <= inconclusive {
			told := story.Tell(run, e.Scenario, nil)
			all[i].Story, all[i].Sequence = told.Short(), sequenceOf(told)
		}
	}
	if len(all) > 0 && all[0].Status == passed {
		all[max(slices.IndexFunc(all, func(s section) bool { return s.Judgement.FaultProved }), 0)].Open = true
	}
	return all
}

func sides(s evidence.Scenario) []side {
	names, more := lanesFor(s)
	var all []side
	add := func(e *evidence.Record, checks []evidence.Check, recovery *evidence.Millis) {
		if e != nil {
			all = append(all, side{
				Record: e, IsControl: e == s.Control, Faults: faultsOf(s.Rules, *e),
				Picture: draw(*e, names, checks, recovery), MoreFields: more, Checks: checks, Timeline: timeline(s.Rules, *e),
			})
		}
	}
	add(s.Experiment, s.Judgement.Checks, s.Judgement.Recovery)
	var broken []evidence.Check
	if s.Judgement.Control != nil {
		broken = s.Judgement.Control.Checks
	}
	add(s.Control, broken, nil)
	return all
}

// Since formats the time of a journal entry relative to the start of the steps, as the picture does.
func (s side) Since(t time.Time) string {
	begun, _ := s.Find(evidence.Begun, 0)
	return moment{At: evidence.Millis(t.Sub(s.Started).Milliseconds()) - begun.At}.When()
}

const maxLanes = 8

// lanesFor chooses the fields to draw: those that went wrong or that the control must break, then those
// that changed. An experiment and its control get the same lanes, so that they compare at a glance.
func lanesFor(s evidence.Scenario) (names []string, more int) {
	var snapshots []evidence.Snapshot
	seen, moved := field.Set{}, map[string]bool{}
	for _, e := range []*evidence.Record{s.Experiment, s.Control} {
		if e == nil {
			continue
		}
		_, own := sinceBegun(*e)
		snapshots = append(snapshots, own...)
		values := field.Set{}
		for _, snapshot := range own {
			for name, value := range snapshot.Fields {
				earlier, known := values[name]
				moved[name] = moved[name] || known && !earlier.Equal(value)
				values[name], seen[name] = value, value
			}
			// Most fields are unknown until the operation starts, so only the loss of one is a change.
			for _, name := range snapshot.Unknown {
				_, known := values[name]
				moved[name] = moved[name] || known
			}
		}
	}
	var changed []string
	for _, name := range fieldNames(seen) {
		repeats := func(other string) bool {
			return !slices.ContainsFunc(snapshots, func(s evidence.Snapshot) bool { return !s.Fields[name].Equal(s.Fields[other]) })
		}
		switch {
		case isWrong(s.Judgement.Checks, name) || slices.Contains(s.Rules.Violates, name):
			names = append(names, name)
		case moved[name] && (!isDetail(name) || !slices.ContainsFunc(slices.Concat(names, changed), repeats)):
			changed = append(changed, name)
		}
	}
	if len(names)+len(changed) == 0 {
		names, _ = head(fieldNames(seen), maxLanes)
	}
	changed, more = head(changed, max(maxLanes-len(names), 0))
	return append(names, changed...), more
}
