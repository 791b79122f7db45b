package contract

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// In these patterns, * is any one part of a key, and a leading … any number of them.
var (
	// Removing a guard weakens a contract.
	guards = []string{
		"scenario *", "scenario * fault", "scenario * fault confirm", "scenario * gate", "scenario * always *",
		"… invariants *",
		"scenario * control", "scenario * control violates *", "scenario * fault headroom *",
		"project ci *", "project e2e *", "project * * tests *", "project workers *", "project protected *", "project links * from *", "scenario * fault from *",
		"project operations * steady *", "manifest * * limits *", "manifest * * livenessProbe",
		"manifest * * readinessProbe", "project explore", "project explore qualify",
		// Without these, a fault does less to what it meets, and a witness asks less of the application.
		"scenario * fault from", "scenario * fault respond", "scenario * fault delay", "scenario * fault drop", "scenario * fault forward",
		"scenario * fault copies", "scenario * fault reverse", "scenario * fault hang", "… headers Retry-After", "… headers retry-after",
		"project witnesses * hosts", "project witnesses * hosts *", "… callbacks", "… callbacks *", "… respond after", "… respond every",
		// Without these, a probe asks fewer pods, accepts more protocols, or takes the application's word.
		"… http each", "… prometheus each", "… grpc each", "… http http2", "… grpc tls", "… grpc descriptors",
	}
	// Adding an allowance weakens a contract.
	allowances = []string{
		"project egress *", "project ignore_hosts *", "project deploy exclude *", "project deploy published_only", "project operations * plain *",
		"scenario * fault match", "scenario * fault times", "project witnesses * idempotency_key",
		"scenario * only_invariants", "scenario * fault held_only", "project explore spare", "project explore spare *",
		"project explore operations", "project explore faults",
	}

	weakerWhenLower = []string{
		"… attributes latency", "… attributes jitter", "… attributes delay", "… toxic toxicity",
		"… converge observations", "… converge interval", "… converge quiet", "scenario * fault for",
		"scenario * steps * for", "… repeat count", "scenario * fault times", "scenario * fault delay", "scenario * fault copies",
		"… headers Retry-After", "… headers retry-after", "… respond after", "… respond every", "… callbacks * after",
		"project explore depth", "project explore qualify trials",
	}
	weakerWhenHigher = []string{
		"… attributes rate", "… attributes bytes", "… attributes average_size", "… converge deadline",
		"scenario * steps * within", "scenario * fault within", "scenario * fault grace", "scenario * fault headroom *",
		"scenario * fault limit", "… repeat every", "project operations * * * timeout", "project * * timeout", "project deploy timeout",
		"manifest * replicas", "manifest * * limits *", "manifest * * requests *", "… terminationGracePeriodSeconds",
		"… initialDelaySeconds", "… timeoutSeconds", "… periodSeconds", "… failureThreshold", "project explore deadline",
	}
)

// asSingleFault gives a key under one of several faults the spelling that it has under a single one.
func asSingleFault(parts []string) []string {
	switch {
	case len(parts) < 3 || parts[0] != ofScenario || parts[2] != "faults":
		return parts
	case len(parts) > 4 && parts[4] == "gate":
		return slices.Concat(parts[:2], parts[4:])
	}
	return slices.Concat(parts[:2], []string{"fault"}, parts[min(4, len(parts)):])
}

func matches(parts []string, patterns ...string) bool {
	parts = asSingleFault(parts)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		words, tail := strings.Fields(pattern), parts
		if words[0] == "…" {
			words = words[1:]
			tail = parts[max(len(parts)-len(words), 0):]
		}
		return slices.EqualFunc(words, tail, func(word, part string) bool { return word == "*" || word == part })
	})
}

func effect(weaker bool) Effect {
	if weaker {
		return Weaker
	}
	return Stricter
}

func effectOfPresence(parts []string, verb string) Effect {
	switch {
	case matches(parts, guards...):
		return effect(verb == removed)
	case matches(parts, allowances...):
		return effect(verb == added)
	case verb == removed && matches(parts, "protected *", "scenario * steps *", "… repeat refused"):
		return Weaker // adding one is unclear, since it could disable others
	}
	return Unclear
}

func effectOfAmount(parts []string, oldText, newText string) Effect {
	read := amount
	if parts[0] == ofManifest || matches(parts, "scenario * fault limit") {
		read = quantity // where 500m is half a CPU, and not minutes
	}
	old, oldIsAmount := read(oldText)
	now, isAmount := read(newText)
	switch {
	case !oldIsAmount || !isAmount:
	case matches(parts, weakerWhenLower...):
		return effect(now < old)
	case matches(parts, weakerWhenHigher...):
		return effect(now > old)
	}
	return Unclear
}

// effectOfSet finds a fault weaker that has lost a link.
func effectOfSet(oldText, newText string) Effect {
	now := strings.Split(newText, setSeparator)
	kept := slices.DeleteFunc(strings.Split(oldText, setSeparator), func(member string) bool { return !slices.Contains(now, member) })
	if len(kept) == 0 {
		return Unclear
	}
	return effect(strings.Join(kept, setSeparator) != oldText)
}

// effectOfDirection finds a partition weaker that drops fewer packets.
func effectOfDirection(old, now string) Effect {
	if old != scenarios.BothWays && now != scenarios.BothWays {
		return Unclear
	}
	return effect(old == scenarios.BothWays)
}

// effectOfScale finds a scale fault weaker as it comes closer to the count that its target has anyway.
func (d differ) effectOfScale(parts []string, oldText, newText string) Effect {
	usual, known := quantity(d.now[key(ofManifest, d.beside(parts, "target"), "replicas")])
	old, _ := quantity(oldText)
	now, _ := quantity(newText)
	if !known || (old < usual) != (now < usual) {
		return Unclear
	}
	return effect(math.Abs(now-usual) < math.Abs(old-usual))
}

func amount(text string) (float64, bool) {
	if d, err := time.ParseDuration(text); err == nil {
		return d.Seconds(), true
	}
	return quantity(text)
}

func quantity(text string) (float64, bool) {
	q, err := resource.ParseQuantity(text)
	return q.AsApproximateFloat64(), err == nil
}

// expectation compares what applied before with what applies now: a scenario's own, or else the steady state's.
func (d differ) expectation(verb, at string) Change {
	parts := strings.Split(at, separator)
	name := parts[len(parts)-1]
	old, hadOne := inForce(d.old, parts)
	now, hasOne := inForce(d.now, parts)
	change := Change{Key: at, Verb: verb, Words: old.String() + " → " + now.String()}
	switch {
	case !hadOne:
		change.Words, change.Effect = "added: "+now.String(), Stricter
	case !hasOne:
		change.Words, change.Effect = "removed: "+old.String(), Weaker
	case !within(now, old):
		change.Effect = Weaker
		if extra := newMembers(old, now); len(extra) > 0 {
			change.Words = strings.ReplaceAll(strings.TrimSuffix(name, "s"), "_", " ") + " added: " + strings.Join(extra, ", ")
		}
	case !within(old, now):
		change.Effect = Stricter
	}
	return change
}

func inForce(terms Terms, parts []string) (e field.Expectation, found bool) {
	text, found := terms[strings.Join(parts, separator)]
	if !found && parts[0] == ofScenario {
		operation := terms[strings.Join([]string{ofScenario, parts[1], "operation"}, separator)]
		text = terms[strings.Join([]string{ofProject, "operations", operation, "steady", parts[3]}, separator)]
	}
	if text == "" {
		return standing(terms, parts)
	}
	found = json.Unmarshal([]byte(text), &e) == nil
	return e, found
}

// within reports whether everything that inner accepts, outer accepts too.
func within(inner, outer field.Expectation) bool {
	switch {
	case inner.Equals != nil:
		return outer.Holds(*inner.Equals)
	case inner.SubsetOf != nil:
		all, err := field.Of(inner.SubsetOf)
		return err == nil && outer.Holds(all) && (outer.SubsetOf != nil || len(inner.SubsetOf) == 0)
	case outer.Min == nil && outer.Max == nil:
		return inner.Min != nil && inner.Max != nil && inner.Min.Equal(*inner.Max) && outer.Holds(*inner.Min)
	}
	return (outer.Min == nil || inner.Min != nil && field.Expectation{Min: outer.Min}.Holds(*inner.Min)) &&
		(outer.Max == nil || inner.Max != nil && !outer.Exceeded(*inner.Max))
}

// newMembers lists what a list may hold now and could not before.
func newMembers(old, now field.Expectation) []string {
	var extra []string
	for _, member := range members(now) {
		if !slices.ContainsFunc(members(old), member.Equal) {
			extra = append(extra, member.Text())
		}
	}
	return extra
}

func members(e field.Expectation) []field.Value {
	if e.Equals == nil {
		return e.SubsetOf
	}
	list, _ := e.Equals.Items()
	return list
}
