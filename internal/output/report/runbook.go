package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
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
	injecting, from := e.Find(evidence.Injecting, 0)
	_, until := e.Find(evidence.Restoring, 0)
	origin, _ := sinceBegun(e)
	during := slices.DeleteFunc(timeline(s.Rules, e), func(m moment) bool {
		return len(m.Changes) == 0 || m.Phase < from || until > 0 && m.Phase >= until
	})
	if len(during) == 0 {
		d.blockf("No observed field changed while it lasted.")
	} else {
		d.table("After the injection", "Field", "From", "To")
	}
	for _, m := range during {
		for _, c := range m.Changes {
			d.row(span(max(m.At+origin-injecting.At, 0).Std()), code(c.Field), code(c.From), code(c.To))
		}
	}
	if len(e.Warnings) > 0 {
		d.blockf("Kubernetes warnings in the whole experiment: %s.", code(warnings(e)))
	}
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
	d.blockf("Times count from the start of restoration.\n")
	var steps []string
	for _, f := range slices.Backward(faults) {
		steps = append(steps, cmp.Or(f.Kind.Traits().Remedy, "Undo the fault."))
	}
	steps = slices.Compact(steps)
	origin, _ := sinceBegun(*e.Experiment)
	for _, m := range timeline(e.Rules, *e.Experiment) {
		if m.Phase < from {
			continue
		}
		if step := e.recoveryStep(m); step != "" {
			steps = append(steps, fmt.Sprintf("At %s: %s", span(max(m.At+origin-marks[from-1].At, 0).Std()), step))
		}
	}
	if slices.ContainsFunc(faults, func(f fault) bool { return f.Restoration == nil }) {
		steps = append(steps, "**Restoration was not proved.**")
	}
	if e.Recovery() != "" {
		steps = append(steps, fmt.Sprintf("Check the fields below. They settled after **%s**.", e.Recovery()))
	}
	for i, step := range steps {
		d.linef("%d. %s", i+1, step)
	}
}

func (e entry) recoveryStep(m moment) string {
	var changed []string
	for _, c := range m.Changes {
		changed = append(changed, code(c.String()))
	}
	switch {
	case len(changed) > 0:
		return "expect " + strings.Join(changed, ", ") + "."
	case m.Mark == evidence.Restored && e.Experiment.Fault(m.Fault).Restoration != nil:
		return "confirm that the fault is gone. " + prose(capital(e.Experiment.Fault(m.Fault).Restoration.Summary))
	case m.Mark == evidence.StepBegun:
		return code(m.Event)
	}
	return ""
}
