//go:build real

// Package torture turns Shakedown on itself. Each case is a way in which a harness could touch the wrong
// thing, leave a fault behind or accept a wrong result, played on a real Temporal and a real cluster.
package torture

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

var (
	sample       = flag.Bool("sample", false, "play only a few cases of each group")
	resumeWithin = flag.Duration("resume-within", 15*time.Second, "how soon work must resume after a crash; 0 only shows it")
)

// A trial is one case. Its functions are all optional, and are called in the order in which they stand here.
type trial struct {
	name string
	// group is the batch's, unless it is given.
	group  string
	sample bool
	// scenario is the YAML below a scenario's header. A case with none has only meanwhile and after.
	scenario string

	// meddle changes the world while the worker is held at a crash point. That of a named fault begins with @NAME and a dot.
	at     string
	meddle func(*scene)
	// meanwhile acts while no workflow does.
	meanwhile func(*scene)
	// inspect looks at the namespace between the judgement and the teardown.
	inspect func(*scene)
	// after follows the run's end.
	after func(*scene)

	// want is the code that must be found, with says in its text. Without one, the scenario must pass.
	want verdict.Code
	says string
	// orGap also accepts a scenario that is inconclusive only because the worker was away.
	orGap bool
	// lands lists the harness's changes to the namespace that the API server must accept, in order.
	lands []string
	// untouched demands that the harness does not so much as try a change.
	untouched bool
	// spoilsRig marks a case that can have no foreign toxic, mostly since it destroys or blocks the rig.
	spoilsRig bool
}

// A batch is the cases that share one run.
type batch struct {
	group, name string
	// cold gives the run a cluster of its own.
	cold    bool
	prepare func(*run)
	// play is the run's course. The default lets each case meddle, and then awaits the verdicts.
	play  func(*run)
	cases []trial
}

const (
	crashes     = "crashes"
	nobody      = "nobody comes back"
	targets     = "wrong targets"
	rollbacks   = "failed rollback"
	falsePasses = "false passes"
	outages     = "our own failures"
	leaks       = "leaks"
)

// The faults that most cases use, and what each changes through the API server.
const (
	gate       = "gate: {witness: payments, call: 2}\n"
	slowLink   = "fault: {kind: network, link: store, toxic: {type: latency, attributes: {latency: 50}}}\n"
	storeSlow  = slowLink + gate
	storeDown  = "fault: {kind: scale, target: deployment/store}\n" + gate
	podDeleted = "fault: {kind: pod-delete, target: deployment/worker}\n" + gate
	baseline   = "steps: [start]\n"
)

var (
	downAndUp   = []string{"patch deployments", "patch deployments"}
	oneDeletion = []string{"create configmaps", "delete pods"}
)

// TestTorture plays as many batches at once as -parallel allows, each on a warm cluster that it has to itself.
func TestTorture(t *testing.T) {
	harness.Tags = "torture"
	harness.Program(t)
	var results table
	t.Cleanup(results.print)
	lanes := &pool{owner: t}
	for _, b := range slices.Concat(crashBatches(), nobodyBatches, targetBatches, rollbackBatches, restoringBatches, severalBatches, kindBatches, rigBatches, outageBatches, falsePassBatches, leakBatches) {
		b.cases = slices.DeleteFunc(slices.Clone(b.cases), func(c trial) bool { return *sample && !c.sample })
		if len(b.cases) == 0 {
			continue
		}
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, b)
			defer results.add(r)
			r.perform(lanes)
		})
	}
}

type row struct{ group, name, result, detail string }

type table struct {
	mu   sync.Mutex
	rows []row
}

// add counts as missed every case of a batch that failed as a whole.
func (t *table) add(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	whole := !r.t.Failed()
	for _, s := range r.scenes {
		result := row{cmp.Or(s.group, r.group), s.name, "ok", strings.Join(s.notes, "; ")}
		if len(s.misses) > 0 {
			result.result, result.detail = "MISS", s.misses[0]
			r.t.Errorf("%s: %s", s.name, strings.Join(s.misses, "\n"))
		} else if !whole {
			result.result, result.detail = "MISS", "its batch, "+r.name+", failed"
		}
		result.detail, _, _ = strings.Cut(result.detail, "\n")
		r.t.Logf("%-4s %s: %s", result.result, result.name, result.detail)
		t.rows = append(t.rows, result)
	}
}

func (t *table) print() {
	groups := []string{crashes, nobody, targets, rollbacks, falsePasses, outages, leaks}
	slices.SortFunc(t.rows, func(a, b row) int {
		return cmp.Or(slices.Index(groups, a.group)-slices.Index(groups, b.group), strings.Compare(a.name, b.name))
	})
	out, misses := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), 0
	fmt.Fprintln(out, "\nGROUP\tCASE\tRESULT\tSEEN")
	for _, r := range t.rows {
		fmt.Fprintf(out, "%s\t%s\t%s\t%.140s\n", r.group, r.name, r.result, r.detail)
		if r.result != "ok" {
			misses++
		}
	}
	fmt.Fprintf(out, "\n%d cases, %d missed\n", len(t.rows), misses)
	_ = out.Flush()
}
