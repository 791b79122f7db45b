package judge

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// gateSlack is how far an observation gap may overlap the time in which the gate holds a call. A gap is dated from the
// observation before it, so it appears to begin slightly early.
const gateSlack evidence.Millis = 1000

// A disturbance is something that the harness or the cluster did to the candidate, and that no scenario asked for.
type disturbance struct {
	from    evidence.Millis
	finding verdict.Finding
}

// disturbances lists them in order of time.
func (t Trace) disturbances() []disturbance {
	all := t.outages()
	// All gates show in one field, so each is looked for only once the one before it has opened.
	since := t.phase(evidence.Begun)
	for _, f := range t.faults() {
		if from, tooLong := f.gateHeldTooLong(since); tooLong {
			missed := f.missed("the gate held its call for longer than the fault needed", "run again, with a lower --parallel if the machine is busy")
			all = append(all, disturbance{from, AboutFault(f.rule.ID, missed[0])})
		}
		if f.rule.Gated {
			since = cmp.Or(f.phase(evidence.Activated), f.phase(evidence.Applied))
		}
	}
	slices.SortStableFunc(all, func(a, b disturbance) int { return cmp.Compare(a.from, b.from) })
	return all
}

// outages lists the cluster outages that overlap the scenario's steps.
func (t Trace) outages() (all []disturbance) {
	for _, o := range t.record.Outages {
		if o.To >= t.at(evidence.Begun) && (o.Ongoing || !t.reached(evidence.Ended) || o.From <= t.at(evidence.Ended)) {
			all = append(all, disturbance{o.From, verdict.Found(verdict.ClusterUnhealthy, "%s", o)})
		}
	}
	return all
}

// unhealthyAtEnd reports the outages that had not ended, during which a crash may have gone unreported.
func (t Trace) unhealthyAtEnd() (findings verdict.Findings) {
	for _, o := range t.record.Outages {
		if o.Ongoing {
			findings = append(findings, verdict.Found(verdict.ClusterUnhealthy, "%s", o))
		}
	}
	return findings
}

// gateHeldTooLong reports whether the gate may have held its call beyond the caller's timeout, and since when. The signs
// are that the caller hung up, or that the harness stopped observing while the call was held.
func (t FaultTrace) gateHeldTooLong(since int) (from evidence.Millis, gateHeldTooLong bool) {
	if t.version1() || !t.rule.Gated {
		return 0, false
	}
	w := t.phases(since, t.phase(evidence.Applied))
	// The gate shut somewhere between the last observation that shows it open, and the next.
	shut := slices.IndexFunc(w, func(s snapshot) bool { return s.fields[field.GateHolding].Equal(field.Bool(true)) })
	if shut < 0 && !(journal.Journal{Transitions: t.outcome.Journal}).Reached(journal.Prepared) {
		return 0, false
	} else if shut < 0 {
		shut = max(0, slices.IndexFunc(w, func(s snapshot) bool { return s.Gap > 0 }))
	}
	// No call can reach it before the first step.
	firstStep, _ := t.record.Find(evidence.StepBegun, 1)
	from = max(w[:shut].newest().To+1, firstStep.At)
	away := slices.ContainsFunc(t.seen, func(s snapshot) bool {
		return min(s.From, t.at(evidence.Applied))-max(s.From-s.Gap, from) > gateSlack
	})
	return from, away || !t.outcome.GateHeld
}

// discountDisturbances makes a failure inconclusive if it was first seen after a disturbance began.
func (t Trace) discountDisturbances(j evidence.Judgement) evidence.Judgement {
	disturbances := t.disturbances()
	if len(disturbances) == 0 || len(j.Findings) == 0 {
		return j
	}
	first := disturbances[0]
	if j.Findings.Verdict() != verdict.Failed {
		// The outage goes first, as the most likely reason why the result is inconclusive.
		if outages := t.outages(); len(outages) > 0 {
			j.Findings = slices.Concat(verdict.Findings{outages[0].finding}, j.Findings)
		}
		return j
	}
	if t.until(first.from).Violated() {
		return j
	}
	j.Findings = slices.DeleteFunc(j.Findings, func(f verdict.Finding) bool { return f.Code.Verdict() == verdict.Failed })
	if !j.Findings.Has(first.finding.Code) {
		j.Findings = slices.Concat(verdict.Findings{first.finding}, j.Findings)
	}
	for i := range j.Checks {
		if j.Checks[i].Verdict == verdict.Failed {
			j.Checks[i].Verdict = verdict.Inconclusive
		}
	}
	return j
}

// until cuts the trace off at a time. It drops the recorded findings, because they have no timestamps.
func (t Trace) until(end evidence.Millis) Trace {
	t.seen = slices.DeleteFunc(slices.Clone(t.seen), func(s snapshot) bool { return s.From >= end })
	for i := range t.seen {
		t.seen[i].To = min(t.seen[i].To, end)
	}
	t.record.Marks = slices.DeleteFunc(slices.Clone(t.record.Marks), func(m evidence.Mark) bool { return m.At >= end })
	t.record.Findings = nil
	return t
}

// faultOverrun is how much longer than planned the fault may have lasted, because of an observation gap.
func (t Trace) faultOverrun() evidence.Millis {
	return t.between(evidence.Injecting, evidence.Converging).gap()
}

// harnessFindings lists the recorded findings that do not blame the candidate.
func (t Trace) harnessFindings() verdict.Findings {
	return slices.DeleteFunc(slices.Clone(t.record.Findings), func(f verdict.Finding) bool { return f.Code.Verdict() == verdict.Failed })
}
