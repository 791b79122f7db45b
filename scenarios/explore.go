package scenarios

import "cmp"

// Explore holds the bounds of a search.
type Explore struct {
	// Operations and Faults are all of them by default.
	Operations []string    `json:"operations,omitempty" order:"any"`
	Faults     []FaultKind `json:"faults,omitempty" order:"any"`
	// Spare lists the workloads whose processes are left alone. Their connections are not.
	Spare []Workload `json:"spare,omitempty" order:"any"`
	// Depth is the most faults in one trial, by default 2. It has no default tag, so that an empty section changes the digest.
	Depth int `json:"depth,omitempty"`
	// Deadline is how long a trial has to converge, by default as long as any scenario.
	Deadline Duration `json:"deadline,omitempty"`
	// Qualify adds a search to every full run.
	Qualify *Qualify `json:"qualify,omitempty"`
}

// Qualify is the size of the search that a full run must pass.
type Qualify struct {
	Trials int `json:"trials"`
}

// The limits of a search.
const (
	MaxDepth  = 2
	MaxTrials = 2000
)

// SearchedKinds are the kinds of fault that a search can place at one exchange.
var SearchedKinds = []FaultKind{ContainerKill, HTTP, Network, PodDelete, ProcessPause}

// Bounds gives the explore section with its defaults, which are also those of a project that has none.
func (p Project) Bounds() Explore {
	e := *cmp.Or(p.Explore, new(Explore))
	e.Depth = cmp.Or(e.Depth, MaxDepth)
	if len(e.Operations) == 0 {
		e.Operations = names(p.Operations)
	}
	if len(e.Faults) == 0 {
		e.Faults = SearchedKinds
	}
	return e
}

func (c checker) explore(at path, e *Explore) {
	distinct(c, at.To("operations"), e.Operations)
	for i, name := range e.Operations {
		c.known(at.To("operations").Item(i), "operation", name, names(c.project.Operations))
	}
	var searched []string
	for _, kind := range SearchedKinds {
		searched = append(searched, string(kind))
	}
	distinct(c, at.To("faults"), e.Faults)
	for i, kind := range e.Faults {
		c.known(at.To("faults").Item(i), "kind of fault for a search", string(kind), searched)
	}
	for key, length := range map[string]int{"operations": len(e.Operations), "faults": len(e.Faults)} {
		if length == 0 && c.Has(at.To(key)) {
			c.Report(at.To(key), "the list is empty, so nothing would be searched; fill it, or remove the key for all")
		}
	}
	distinct(c, at.To("spare"), e.Spare)
	if !c.Has(at.To("depth")) {
		e.Depth = MaxDepth
	} else if e.Depth < 1 || e.Depth > MaxDepth {
		c.Report(at.To("depth"), "a trial cannot have %d faults; write 1 or 2", e.Depth)
	}
	if c.Has(at.To("deadline")) {
		c.positive(at.To("deadline"), e.Deadline)
	}
	if q := e.Qualify; q != nil && (q.Trials < 1 || q.Trials > MaxTrials) {
		c.Report(at.To("qualify", "trials"), "a search cannot have %d trials; write a count from 1 to %d", q.Trials, MaxTrials)
	}
}
