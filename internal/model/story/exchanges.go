package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/scenarios"
)

// exchanges has a beat for each line of the excerpt.
func (t teller) exchanges() []Beat {
	lines := t.digest.Excerpt
	beats := make([]Beat, len(lines))
	for i, l := range lines {
		b := Beat{At: evidence.Millis(l.At), Kind: Exchange, From: t.names[l.Caller], To: t.callee(l), Held: l.Gated, Key: l.Gated}
		b.Lost = !l.OneWay && (l.Cut || l.Outcome == "")
		if l.Duplicate {
			b.Kind = Duplicate
		}
		what, outcome := t.subject(kindOf(l))+t.identity(l), t.outcome(l)
		b.Label, b.Words = what+outcome, fmt.Sprintf("%s sent %s %s%s", b.From, b.To, what, outcome)
		switch {
		case l.To == traffic.DNS && l.Outcome == traffic.NotFound, l.To == traffic.Outside && l.Outcome == traffic.Fenced:
			b.Words = fmt.Sprintf("%s tried to reach %s, which has no witness%s", b.From, cmp.Or(t.quotes[l.Summary], "host "+l.Summary), more(l))
		case l.Verb == traffic.Connect:
			b.Words = fmt.Sprintf("%s could not connect to %s%s", b.From, b.To, outcome)
		case l.Verb == "MSG" || l.Verb == "MESSAGE":
			b.From, b.To = b.To, b.From
			b.Words = fmt.Sprintf("%s delivered %s to %s%s", b.From, what, b.To, outcome)
		}
		beats[i] = b
	}
	first := func(is func(traffic.Line) bool) int {
		i := slices.IndexFunc(lines, is)
		if i >= 0 {
			beats[i].Key = true
		}
		return i
	}
	first(func(l traffic.Line) bool { return l.Fault != "" })
	first(func(l traffic.Line) bool {
		return slices.Contains(t.digest.Strays, traffic.Stray{From: l.From, Host: l.Summary, Provoked: true})
	})
	if i := first(func(l traffic.Line) bool { return l.Duplicate }); i >= 0 {
		first(func(l traffic.Line) bool { return l.To == lines[i].To && l.Identity == lines[i].Identity })
	}
	if i := first(func(l traffic.Line) bool { return t.departure(l) != "" }); i >= 0 {
		beats[i].Departs = true
		beats[i].Words += ". Here the run first departs from the baseline, " + t.departure(lines[i])
	}
	return beats
}

// identity says which piece of work a witness took a call for, and how long after the first call a duplicate came.
func (t teller) identity(l traffic.Line) string {
	if l.Identity == 0 {
		return ""
	}
	words := fmt.Sprintf(" for identity %d", l.Identity)
	if !l.Duplicate {
		return words
	}
	original := t.digest.Excerpt[slices.IndexFunc(t.digest.Excerpt, func(o traffic.Line) bool { return o.To == l.To && o.Identity == l.Identity })]
	if original.Duplicate {
		return words + " again"
	}
	return fmt.Sprintf("%s again, %s later", words, seconds(l.At-original.At))
}

func (t teller) outcome(l traffic.Line) string {
	var parts []string
	switch {
	case l.Gated && l.AtRequest:
		parts = append(parts, "the gate held the request")
	case l.Gated && l.OneWay:
		parts = append(parts, "the gate held it")
	case l.Gated:
		parts = append(parts, "it was acted on, and the gate held the answer")
	}
	switch {
	case l.Cut && l.Outcome != "" && l.Verb != traffic.Connect && t.answeredByFault(l):
		parts = append(parts, "the fault answered "+l.Outcome)
	case l.Cut:
		parts = append(parts, "the fault cut it off")
	case l.Fault != "":
		parts = append(parts, "it met the fault")
	}
	switch {
	case l.OneWay, l.Cut, l.Gated && l.Outcome == "":
	case l.Outcome == "":
		parts = append(parts, "no answer")
	case l.Took >= 1000:
		parts = append(parts, l.Outcome+" after "+seconds(l.Took))
	case !l.Gated:
		parts = append(parts, l.Outcome)
	}
	if len(parts) == 0 {
		return more(l)
	}
	return ": " + strings.Join(parts, "; ") + more(l)
}

// answeredByFault tells an answer that a fault made up from one that it kept from the caller.
func (t teller) answeredByFault(l traffic.Line) bool {
	return slices.ContainsFunc(t.Rules.AllFaults(), func(f evidence.FaultRules) bool { return traffic.FaultID(f.ID) == l.Fault && f.Kind == scenarios.HTTP })
}

func more(l traffic.Line) string {
	if l.More == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d times)", l.More+1)
}

func seconds(millis int64) string { return fmt.Sprintf("%.1f s", float64(millis)/1000) }
