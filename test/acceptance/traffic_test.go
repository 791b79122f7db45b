//go:build real

package acceptance

import (
	"encoding/json"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/test/harness"
)

// The link also carries the worker's claims, which the gate must not count. Held before the API has it, the second
// report leaves one case done.
const heldReport = `version: 1
name: held-report
hypothesis: A store that turns slow between a charge and its report delays a job and no more.
operation: job
fault: {kind: network, from: deployment/worker, to: "deployment/store:8080", toxic: {type: latency, attributes: {latency: 100}}}
gate: {link: jobs, match: 'summary.endsWith("done")', call: 2, at: request}
invariants: {held-back: before.done == 1 && before.physical_external_calls == 2}
`

func TestAGateHoldsAnExchangeWhoseWordsStayOnTheMachine(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Relay(t, "none").Write("scenarios/held-report.yaml", heldReport).
		Edit("shakedown.yaml", `store: {from: deployment/worker, to: "store:8080"}`, `jobs: {from: deployment/worker, to: "api:8080"}`)
	p := i.Qualify(t, repo, "--draft").Exits(0)
	run := p.Evidence()

	record, _, err := disk.Load[traffic.Record](i.Path("runs", run.ID, "traffic", "held-report.json"))
	harness.Must(t, err)
	var gated []bool
	for _, x := range record.Exchanges {
		if x.Summary == "POST /done" {
			gated = append(gated, x.Gated)
		}
	}
	if !slices.Equal(gated, []bool{false, true, false}) {
		t.Errorf("want the second of three reports held, got %v", gated)
	}

	public, err := json.Marshal(run)
	harness.Must(t, err)
	out := os.DirFS(p.Summary().Out)
	harness.Must(t, fs.WalkDir(out, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(out, path)
		public = append(public, content...)
		return err
	}))
	digest := run.Scenarios[0].Experiment.Traffic
	if digest == nil {
		t.Fatal("the evidence has no traffic")
	}
	for _, want := range []struct {
		to, verb, path string
		met            int
	}{{"deployment/api", "POST", "/done", 0}, {"deployment/store", "GET", "/ready", 1}, {"witness/payments", "POST", "/charge", 0}} {
		if !slices.ContainsFunc(digest.Kinds, func(k traffic.Kind) bool {
			return k.From == "deployment/worker" && k.To == want.to && k.Verb == want.verb && k.Summary != "" && k.Count == 3 && k.Outcomes["200"] == 3 && k.Met == want.met
		}) {
			t.Errorf("want three exchanges of the kind %+v, got %+v", want, digest.Kinds)
		}
		if !slices.ContainsFunc(record.Exchanges, func(x traffic.Exchange) bool { return x.To == want.to && x.Summary == want.verb+" "+want.path }) {
			t.Errorf("the record on the machine lacks %+v", want)
		}
		if strings.Contains(string(public), want.path) {
			t.Errorf("the evidence or a report holds %s", want.path)
		}
	}
}
