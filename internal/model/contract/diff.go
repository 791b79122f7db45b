package contract

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Change is one difference from the reviewed contract.
type Change struct {
	Key string
	// Verb is added, removed or changed.
	Verb string
	// Words says what happened, with the values. It is for the reviewer, and never for evidence.
	Words  string
	Effect Effect
	// Details lists the terms below a key that was added whole.
	Details []string
}

const (
	added    = "added"
	removed  = "removed"
	modified = "changed"
)

// An Effect says which way a change moves the bar.
type Effect int

// The effects.
const (
	Unclear Effect = iota // only a person can tell
	Weaker
	Stricter
)

// Diff lists the changes since the reviewed terms, the weakenings first.
func Diff(reviewed Terms, now Contract) []Change {
	reviewed = alignSteps(reviewed, now.Terms)
	before, after := branches(reviewed), branches(now.Terms)
	d := differ{old: reviewed, now: now.Terms}
	changes := map[string]Change{}
	lone := func(verb, term, value string, other map[string]bool) {
		at := topmostMissing(term, other)
		change, begun := changes[at]
		if !begun {
			change = d.whole(verb, at)
		}
		if at != term && verb == added {
			change.Details = append(change.Details, strings.TrimPrefix(term, at+separator)+": "+value)
		}
		changes[at] = change
	}
	for _, term := range slices.Sorted(maps.Keys(reviewed)) {
		if value, kept := now.Terms[term]; !kept {
			lone(removed, term, reviewed[term], after)
		} else if value != reviewed[term] {
			changes[term] = d.altered(term)
		}
	}
	for _, term := range slices.Sorted(maps.Keys(now.Terms)) {
		// A default that the lock lacks, under a key that it has, is a key from a later version.
		if _, known := reviewed[term]; !known && (!now.defaulted[term] || topmostMissing(term, before) != term) {
			lone(added, term, now.Terms[term], before)
		}
	}
	order := map[Effect]int{Weaker: 0, Unclear: 1, Stricter: 2}
	return slices.SortedFunc(maps.Values(changes), func(a, b Change) int {
		return cmp.Or(cmp.Compare(order[a.Effect], order[b.Effect]), cmp.Compare(a.Key, b.Key))
	})
}

// branches holds every key that has terms below it.
func branches(terms Terms) map[string]bool {
	all := map[string]bool{}
	for term := range terms {
		for i := strings.LastIndex(term, separator); i > 0; i = strings.LastIndex(term, separator) {
			term = term[:i]
			all[term] = true
		}
	}
	return all
}

// The members of a collection are reported one by one, even when the first is added or the last is removed.
var collections = strings.Fields(`always attributes ci counters e2e egress exclude expect ignore_hosts invariants limits links plain
	protected requests steady tests violates witnesses workers`)

// topmostMissing returns the highest key above a term that the other side lacks, so that a new scenario is one change.
func topmostMissing(term string, other map[string]bool) string {
	parts := strings.Split(term, separator)
	for n := 2; n < len(parts); n++ {
		isName := n == 2 && parts[0] != ofProject
		if at := strings.Join(parts[:n], separator); !other[at] && (isName || !slices.Contains(collections, parts[n-1])) {
			return at
		}
	}
	return term
}

type differ struct{ old, now Terms }

func (d differ) whole(verb, at string) Change {
	parts := strings.Split(at, separator)
	if matches(parts, "scenario * expect *", "project operations * steady *") {
		return d.expectation(verb, at)
	}
	change := Change{Key: at, Verb: verb, Words: verb, Effect: effectOfPresence(parts, verb)}
	if effect, applies := d.overDefault(verb, at); applies {
		change.Effect = effect
	}
	if value := d.old[at] + d.now[at]; value != "" && value != listed && parts[0] != ofProtected {
		change.Words += ": " + value
	}
	if matches(parts, "scenario *") {
		change.Words = "scenario " + verb
	}
	return change
}

func (d differ) altered(at string) Change {
	parts, old, now := strings.Split(at, separator), d.old[at], d.now[at]
	change := Change{Key: at, Verb: modified, Words: old + " → " + now}
	switch {
	case matches(parts, "scenario * expect *"), matches(parts, "project operations * steady *"):
		return d.expectation(modified, at)
	case parts[0] == ofProtected:
		change.Words = describeFile(old, now)
	case matches(parts, "scenario * fault replicas"):
		change.Effect = d.effectOfScale(parts, old, now)
	case matches(parts, "scenario * fault link"):
		change.Effect = effectOfSet(old, now)
	case matches(parts, "scenario * fault direction"):
		change.Effect = effectOfDirection(old, now)
	case matches(parts, "… routes * effect"):
		change.Effect = effect(now == "false")
	case matches(parts, "scenario * fault toxic attributes *"):
		attribute, toxic := parts[len(parts)-1], d.beside(parts[:len(parts)-1], "type")
		change.Words = fmt.Sprintf("%s %s %s", attribute, change.Words, unitOf(toxic, attribute))
		fallthrough
	default:
		change.Effect = effectOfAmount(parts, old, now)
	}
	return change
}

// beside returns the present value of another key in the same map.
func (d differ) beside(parts []string, name string) string {
	return d.now[strings.Join(slices.Concat(parts[:len(parts)-1], []string{name}), separator)]
}

func unitOf(toxic, attribute string) string {
	switch {
	case attribute == "rate":
		return "KB/s"
	case toxic == "slicer" && attribute == "delay":
		return "µs"
	case toxic == "slicer", toxic == "limit_data":
		return "bytes"
	}
	return "ms"
}

func describeFile(old, now string) string {
	oldKind, oldContent, _ := strings.Cut(old, " ")
	kind, content, _ := strings.Cut(now, " ")
	switch {
	case kind == "symlink":
		return "now a " + now
	case oldKind == "symlink":
		return "no longer a symlink"
	case oldKind == kind:
		return "content changed"
	case oldContent == content:
		return oldKind + " → " + kind
	}
	return "content changed, and " + oldKind + " → " + kind
}
