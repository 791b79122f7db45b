// Package toxic validates Toxiproxy's toxics, for both the scenario parser and the rig. Toxiproxy itself
// ignores a misspelt attribute, and crashes on some values.
package toxic

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Attributes lists the attributes of each type of toxic that has an effect.
var Attributes = map[string][]string{
	"latency":    {"latency", "jitter"},
	"bandwidth":  {"rate"},
	"slow_close": {"delay"},
	"timeout":    {"timeout"},
	"reset_peer": {"timeout"},
	"slicer":     {"average_size", "size_variation", "delay"},
	"limit_data": {"bytes"},
}

// Noop is the type of toxic that does nothing.
const Noop = "noop"

// Streams are the directions in which a toxic can act.
var Streams = []string{"downstream", "upstream"}

// maxAttribute keeps Toxiproxy's arithmetic on nanoseconds from overflowing.
const maxAttribute = math.MaxInt32

// A Problem is one thing wrong with a toxic, at a path of keys. For an unknown name, Choices lists the known ones.
type Problem struct {
	At      []string
	Message string
	Name    string
	Choices []string
}

// Check lists what Toxiproxy would ignore or crash on.
func Check(kind, stream string, toxicity float64, attributes map[string]int64) (problems []Problem) {
	report := func(message string, at ...string) { problems = append(problems, Problem{At: at, Message: message}) }
	known := func(what, name string, choices []string, at ...string) bool {
		if !slices.Contains(choices, name) {
			problems = append(problems, Problem{at, fmt.Sprintf("unknown %s %q", what, name), name, choices})
		}
		return slices.Contains(choices, name)
	}
	known("stream", stream, Streams, "stream")
	if toxicity <= 0 || toxicity > 1 {
		report(fmt.Sprintf("toxicity %v is not a chance that the toxic applies; write one above 0 and at most 1, best of all 1", toxicity), "toxicity")
	}
	if kind != Noop && !known("toxic", kind, slices.Sorted(maps.Keys(Attributes)), "type") {
		return problems
	}
	before := len(problems)
	for name, value := range attributes {
		if known(kind+" attribute", name, Attributes[kind], "attributes", name) && (value < 0 || value > maxAttribute) {
			report(fmt.Sprintf("%d would do nothing or crash the proxy; write a number from 0 to %d", value, maxAttribute), "attributes", name)
		}
	}
	if len(problems) == before && kind == "slicer" && attributes["size_variation"] >= attributes["average_size"] {
		report("slices of no size would crash the proxy; set average_size, in bytes, above size_variation", "attributes")
	}
	return problems
}
