package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// Runbooks drafts a runbook for each of the run's scenarios.
func Runbooks(run evidence.Run) []File {
	var files []File
	taken := map[string]bool{}
	for _, s := range run.Scenarios {
		stem := fmt.Sprintf("runbook-%.80s", unsafeInName.ReplaceAllString(strings.ToLower(s.Rules.Name), "-"))
		name := stem + ".md"
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s.%d.md", stem, n)
		}
		taken[name] = true
		files = append(files, File{name, Runbook(run, s)})
	}
	return files
}

// Runbook drafts a page for the person on call, from what one experiment showed.
func Runbook(run evidence.Run, s evidence.Scenario) []byte {
	var d document
	e := entryOf(s)
	d.linef("# Runbook draft: %s", code(s.Rules.Name))
	d.blockf("Drafted from one experiment on %s at %s, in run %s. Check it against production before you rely on it.",
		code(run.Project), code(short(run.Commit)), code(run.ID))
	d.caveats(run)
	d.blockf("- **Hypothesis:** %s", prose(s.Rules.Hypothesis))
	d.linef("- **Fault:** %s", prose(e.Fault()))
	d.linef("- **Verdict:** %s", badge(e.Status))
	d.linef("- **Time to recover:** %s", cmp.Or(e.Recovery(), "not measured"))
	if e.Status != passed {
		d.blockf("> **This scenario did not pass, so this page shows no proved way to recover.**")
	}
	if len(s.Judgement.Findings) > 0 {
		d.linef("")
	}
	for _, f := range s.Judgement.Findings {
		d.linef("- %s: %s", code(string(f.Code)), sentence(f))
	}
	switch {
	case s.Experiment == nil:
		d.blockf("The scenario did not run, so there are no signals or steps to show.")
		return d.Bytes()
	case s.Rules.IsBaseline():
		d.blockf("The scenario has no fault, so there is nothing to recover from. It shows what healthy looks like.")
	default:
		d.signals(s)
		d.recovery(e)
	}
	if len(s.Judgement.Checks) > 0 {
		d.blockf("## The healthy end")
		d.table("Check", "Want", "Got", "Verdict")
		for _, c := range worstFirst(s.Judgement.Checks) {
			d.row(code(c.Name), code(c.Want), code(c.Got), badge(statusOf(c.Verdict)))
		}
	}
	d.blockf("%s", hashNote)
	return d.Bytes()
}

// signals lists what changed from the injection until restoration began.
func (d *document) signals(s evidence.Scenario) {
	e := *s.Experiment
	d.blockf("## Signals seen")
	for _, f := range faultsOf(s.Rules, e) {
		if f.Activation == nil {
			d.blockf("%s was never proved active.", f.called())
			return
		}
		d.blockf("%s showed as: %s", f.called(), prose(f.Activation.Summary))
	}
	_, from := e.Find(evidence.Injecting, 0)
	_, until := e.Find(evidence.Restoring, 0)
	moved := courses(timeline(s.Rules, e), from, until)
	if len(moved) == 0 {
		d.blockf("No observed field changed while it lasted.")
	} else {
		d.table("Field", "While the fault lasted")
	}
	for _, c := range moved {
		d.row(code(c.field), code(c.String()))
	}
	for _, c := range e.OwnCrashes(s.Rules) {
		d.blockf("Container %s of %s exited with code %d (%s).", code(c.Container), code(c.Workload), c.Code, prose(c.Reason))
	}
	if len(e.Warnings) > 0 {
		d.blockf("Kubernetes warnings: %s.", code(warnings(e)))
	}
}

// A course is the values that one field went through.
type course struct {
	field  string
	values []string
}

// String leaves out the middle of a long course, such as a counter's.
func (c course) String() string {
	if last := len(c.values) - 1; last > 3 {
		return c.values[0] + " → … → " + c.values[last]
	}
	return strings.Join(c.values, " → ")
}

// courses follows the fields that a person could watch, from one phase until another, or with 0 to the end.
func courses(moments []moment, from, until int) (all []course) {
	for _, m := range moments {
		for _, c := range m.Changes {
			if workload, _ := field.ParseWorkload(c.Field); m.Phase < from || until > 0 && m.Phase >= until || isDetail(c.Field) && workload == "" {
				continue
			}
			i := slices.IndexFunc(all, func(known course) bool { return known.field == c.Field })
			if i < 0 {
				i, all = len(all), append(all, course{c.Field, []string{cmp.Or(c.From, unknown)}})
			}
			all[i].values = append(all[i].values, c.To)
		}
	}
	return all
}

func warnings(e evidence.Record) string {
	var counts []string
	for _, reason := range slices.Sorted(maps.Keys(e.Warnings)) {
		counts = append(counts, fmt.Sprintf("%s × %d", reason, e.Warnings[reason]))
	}
	return strings.Join(counts, ", ")
}

// recovery lists what was done and seen once restoration began.
func (d *document) recovery(e entry) {
	d.blockf("## Recovery steps")
	marks, faults := e.Experiment.Marks, faultsOf(e.Rules, *e.Experiment)
	from := 1 + slices.IndexFunc(marks, func(m evidence.Mark) bool { return m.Event == evidence.Restoring })
	if from == 0 {
		d.blockf("The experiment records no restoration.")
		return
	}
	var steps []string
	for _, f := range slices.Backward(faults) {
		steps = append(steps, cmp.Or(f.Kind.Traits().Remedy, "Undo the fault."))
		if f.Restoration == nil {
			steps = append(steps, "**Restoration was not proved.**")
		} else {
			steps = append(steps, "Confirm that the fault is gone. "+prose(capital(f.Restoration.Summary)))
		}
	}
	for _, m := range timeline(e.Rules, *e.Experiment) {
		if m.Phase >= from && m.Mark == evidence.StepBegun {
			steps = append(steps, "Then "+code(m.Event)+".")
		}
	}
	var moved []string
	for _, c := range courses(timeline(e.Rules, *e.Experiment), from, 0) {
		if !isDetail(c.field) {
			moved = append(moved, code(c.field+": "+c.String()))
		}
	}
	if moved, _ = head(moved, maxLanes); len(moved) > 0 {
		steps = append(steps, "Watch the work resume: "+strings.Join(moved, ", ")+".")
	}
	if e.Recovery() != "" {
		steps = append(steps, fmt.Sprintf("Check the fields below. They settled **%s** after the restoration began.", e.Recovery()))
	}
	d.linef("")
	for i, step := range steps {
		d.linef("%d. %s", i+1, step)
	}
}
