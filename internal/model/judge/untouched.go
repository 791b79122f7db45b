package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// failedUntouched reports work that ended wrong although every fault was on a link and met nothing at all, as when the
// application never gets as far as that link. The system then failed unharmed.
func (t Trace) failedUntouched() (findings verdict.Findings) {
	otherCause := slices.ContainsFunc(t.harnessFindings(), func(f verdict.Finding) bool { return f.Code != verdict.FaultNotActivated })
	end := t.between(evidence.Injecting, evidence.Restoring).last()
	if otherCause || !t.everyFault(FaultTrace.touchedNothing) || !t.actionsCompleted() || t.terminal(end) != yes || end.Samples < t.rules.Converge.Observations {
		return nil
	}
	for _, name := range names(t.rules.Steady) {
		// What the scenario expects under its fault is no failure either.
		steady, _ := t.expect(name, t.rules.Steady[name], window{end}, true)
		if planned, _ := t.expect(name, t.rules.Expect[name], window{end}, true); steady.wrong() && planned.wrong() {
			steady.detail = "the fault had touched nothing"
			findings = append(findings, steady.findings()...)
		}
	}
	return findings
}

// touchedNothing reports whether the rig's last word on an unproved fault was that it met no traffic.
func (t FaultTrace) touchedNothing() bool {
	if t.outcome.Restoration == nil || t.reached(evidence.Activated) {
		return false
	}
	facts := t.outcome.Restoration.Facts
	_, counted := facts["exchanges"]
	return counted && !slices.ContainsFunc([]string{"exchanges", "connections_hit", "connections_cut"}, func(name string) bool {
		n, _ := facts[name].Number()
		return n > 0
	})
}
