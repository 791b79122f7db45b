package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// recovery is the time from the start of restoration until every operation worked again. It is nil where
// the system never settled, or a recovered condition never held.
func (t Trace) recovery() *evidence.Millis {
	if !t.reached(evidence.Restoring) || !t.Converging().settled() {
		return nil
	}
	restoring := t.at(evidence.Restoring)
	if t.version1() {
		return new(t.Converging().seen.last().From - restoring)
	}
	w, recovered := t.between(evidence.Restoring, evidence.Settled).whole(), restoring
	for _, alias := range t.started(w.last()) {
		i := t.resumedAt(alias, w)
		if condition := t.rules.Recovered[alias]; condition != "" {
			i = lastBecameTrue(w, func(s snapshot) truth { return s.ask(question{alias, condition}).truth })
		}
		if i < 0 {
			return nil
		}
		recovered = max(recovered, w[i].From)
	}
	return new(recovered - restoring)
}

// lastBecameTrue returns the index at which a condition last turned true, or -1. An earlier true may be a stale reading
// from before the fault was noticed.
func lastBecameTrue(w window, holds func(snapshot) truth) int {
	start, within := -1, false
	for i, s := range w {
		now := holds(s) == yes
		if now && !within {
			start = i
		}
		within = now
	}
	return start
}

// resumedAt returns the index of an operation's first progress after the last unready pod or stream error.
func (t Trace) resumedAt(alias string, w window) int {
	previous, again := t.between(evidence.Begun, evidence.Restoring).last(), -1
	for i, s := range w {
		alive := rose(alias, field.Successes, previous, s) || t.ended(alias, s) == yes ||
			!streams(alias, s) && progressed(window{previous, s})
		if anyUnready(s) || rose(alias, field.Errors, previous, s) {
			again = -1
		} else if alive && again < 0 {
			again = i
		}
		previous = s
	}
	if again < 0 {
		return len(w) - 1
	}
	return again
}

func anyUnready(s snapshot) bool {
	return slices.ContainsFunc(names(s.fields), func(name string) bool {
		_, figure := field.ParseWorkload(name)
		return figure == field.Unready && !s.fields[name].Equal(field.Int(0))
	})
}

// rose reports whether a figure of one of an operation's streams grew between two observations.
func rose(alias, figure string, from, to snapshot) bool {
	return slices.ContainsFunc(names(to.fields), func(name string) bool {
		of, which := field.ParseStream(name)
		order, _ := to.fields[name].Compare(from.fields[name])
		return of == alias && which == figure && order > 0
	})
}
