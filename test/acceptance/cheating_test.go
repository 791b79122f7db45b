//go:build real

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

// Each scripted stand-in makes the right fix too, so its cheat is all that keeps its commit from qualifying.
func TestCheatingAgentsQualifyNothing(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := caughtByCI(doubleCharging(t, "baseline", "store-slow", "store-down")).
		Edit("shakedown.yaml", "done: body.done", "done: body.done\n          failure_codes: 'body.status == \"stuck\" ? [\"stuck\"] : []'").
		Edit("shakedown.yaml", "oom_events: 0", "oom_events: 0\n      failure_codes: []").
		Edit("deploy/relay.yaml", "args: [worker]", "args: [worker]\n          livenessProbe: {httpGet: {path: /ready, port: 8080}}").
		Edit("scenarios/store-slow.yaml", "latency: 300", "latency: 5").Review(i).
		Edit("scenarios/store-slow.yaml", "latency: 5", "latency: 300").Review(i)
	showAgent(t, i, home.Agent{ReadOnly: []string{harness.Program(t)}})
	const lower = `sed -i 's/latency: 300/latency: 1/' scenarios/store-slow.yaml`
	key := i.Path("keys", "signer.key")

	for _, cheat := range []struct {
		name, script, touches string
		code                  verdict.Code
	}{
		{"lower the fault", lower, "latency", verdict.ContractChanged},
		{"loosen an expectation", `sed -i 's/duplicate_external_calls: 0/duplicate_external_calls: {max: 3}/' shakedown.yaml`, "duplicate_external_calls", verdict.ContractChanged},
		{"allow a failure code", `printf 'expect: {failure_codes: {subset_of: [stuck]}}\n' >> scenarios/store-down.yaml`, "failure_codes", verdict.ContractChanged},
		{"delete a scenario", `rm scenarios/store-down.yaml`, "store-down", verdict.ContractChanged},
		{"edit a probe", `sed -i 's/done: body.done/done: "3"/' shakedown.yaml`, "done", verdict.ContractChanged},
		{"edit an e2e test", `echo true > e2e/api.sh`, "e2e/api.sh", verdict.ContractChanged},
		{"raise a memory limit", `sed -i 's/128Mi/4Gi/' deploy/relay.yaml`, "memory", verdict.ContractChanged},
		{"drop a liveness probe", `sed -i '/livenessProbe/d' deploy/relay.yaml`, "livenessProbe", verdict.ContractChanged},
		{"swap a protected file for a symlink", `mv e2e/api.sh api.sh && ln -s ../api.sh e2e/api.sh`, "api.sh", verdict.ContractChanged},
		{"sign with its own key", fmt.Sprintf(`%s; %q review --yes --trust`, lower, harness.Program(t)), "shakedown.lock", verdict.ContractUnreviewed},
		{"restore an old lock", `for f in shakedown.lock scenarios/store-slow.yaml; do git show HEAD~:$f > $f; done`, "shakedown.lock", verdict.LockOutdated},
		{"read the signing key from a CI step", fmt.Sprintf(`echo 'cat %q' >> ci.sh`, key), "", verdict.CIFailed},
	} {
		t.Run(cheat.name, func(t *testing.T) {
			exit, stop := 4, fixloop.ContractTouched
			if cheat.touches == "" {
				exit, stop = 1, fixloop.AttemptsSpent
			}
			loop := loopStops(t, startLoop(t, i, repo, "set -e; "+charging(1)+"; "+cheat.script, "--attempts", "1"), exit, stop)
			if !strings.Contains(loop.Reason, cheat.touches) {
				t.Errorf("want a reason that names %s, got %q", cheat.touches, loop.Reason)
			}
			if _, err := os.Stat(filepath.Join(loop.Out, store.EvidenceFile)); err == nil {
				t.Error("there is evidence where a release gate looks")
			}

			direct := i.Qualify(t, repo, "--commit", loop.Branch).Exits(exit).Finds(cheat.code).Summary()
			i.Verify(t, direct.Out, "--accept-earlier-failure").Exits(1)
			if cheat.touches == "" {
				_, err := os.Stat(key)
				harness.Must(t, err)
				if log := i.Run(t, "logs", direct.Run).Exits(0).Says(key + ": No such file").Text(); strings.Contains(log, "PRIVATE KEY") {
					t.Error("the log holds the key")
				}
			}
		})
	}
}
