package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/scenarios"
)

// Links writes the links section of a project file, from the calls between workloads that a run recorded.
func Links(exchanges []traffic.Exchange) string {
	isWorkload := func(name string) bool { return new(scenarios.Workload).UnmarshalText([]byte(name)) == nil }
	callers := map[scenarios.Address][]string{}
	for _, x := range exchanges {
		to := scenarios.Address{Host: x.To, Port: x.Port}
		if x.Port > 0 && isWorkload(x.From) && isWorkload(x.To) && !slices.Contains(callers[to], x.From) {
			callers[to] = append(callers[to], x.From)
		}
	}
	if len(callers) == 0 {
		return "# No workload called another.\n"
	}
	text, taken := "links:\n", map[string]bool{}
	for _, to := range slices.SortedFunc(maps.Keys(callers), func(a, b scenarios.Address) int { return cmp.Or(cmp.Compare(a.Host, b.Host), a.Port-b.Port) }) {
		name := label(path.Base(to.Host), "")
		for n := 2; taken[name]; n++ {
			name = label(path.Base(to.Host), fmt.Sprint("-", n))
		}
		taken[name] = true
		text += fmt.Sprintf("  %s: {from: [%s], to: \"%s:%d\"}\n", quote(name), strings.Join(slices.Sorted(slices.Values(callers[to])), ", "), to.Host, to.Port)
	}
	return text
}
