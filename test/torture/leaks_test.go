//go:build real

package torture

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram/telegramtest"
	"github.com/shakedown/shakedown/internal/output/telemetry/telemetrytest"
	"github.com/shakedown/shakedown/test/harness"
)

// canaries are found by their cases' names. Each would pass for a short token, which a plain field may show.
var canaries = map[string]string{
	"in-variable": "canary-variable-5d1c", "in-operator-secret": "canary-secret-93ab", "in-header": "canary-header-77e0",
	"in-url": "canary-url-0f42", "in-response-body": "canary-unread-c8d9", "in-field": "canary-value-61be",
	"in-test-output": "canary-output-2a7f",
}

// sinks is everything that left the harness, or that it keeps, by where it was found.
var sinks = map[string][]byte{}

const echo = `{url: "http://api:8080/echo?token=canary-url-0f42", headers: {Authorization: Bearer canary-header-77e0}, json: {key: "${secrets.keys.generated}"}}`

// Each scenario takes the canaries down another path: a violation, a rejection, and a probe with no answer.
var leakBatches = []batch{{group: leaks, name: "leaks", prepare: plantCanaries, play: gatherSinks, cases: []trial{
	{
		name: "through-violation", sample: true, scenario: storeSlow + "expect: {value: other, secret: other}\n",
		want: verdict.ContractViolated, says: "value", inspect: func(s *scene) {
			secret := must(s.run.world.CoreV1().Secrets(s.namespace()).Get(s.Context(), "keys", metav1.GetOptions{}))(s)
			canaries["in-generated-secret"] = string(secret.Data["generated"])
		},
		after: func(s *scene) {
			if carried := harness.Scenario(s, s.run.signed, s.name).Judgement.Observed["carried"]; carried.String() != "true" {
				s.Errorf("the canaries never reached the harness")
			}
		},
	},
	{
		name: "through-rejection", want: verdict.OperationRejected, says: "status 500",
		scenario: "steps: [start, {do: {http: " + strings.Replace(echo, "?", "?fail&", 1) + "}}]\n",
	},
	{
		name: "through-silence", want: verdict.OperationUnknown, says: "no answer",
		scenario: "steps: [start, {do: {timeout: 100ms, http: " + strings.Replace(echo, "?", "?hang&", 1) + "}}]\n",
	},
	hidden("in-variable"), hidden("in-operator-secret").sampled(), hidden("in-generated-secret"), hidden("in-header").sampled(),
	hidden("in-url"), hidden("in-response-body"), hidden("in-field"), hidden("in-test-output"),
}}}

func plantCanaries(r *run) {
	r.repo.Edit("shakedown.yaml", "workers:", "secrets:\n  keys: {given: {operator: given}, generated: generate}\n\nworkers:").
		Edit("shakedown.yaml", "    plain: [status]", `      - http: `+echo+`
        fields:
          value: body.value
          secret: body.secret
          said: "[body.url, body.header, body.sent, body.variable]"
          carried: '[body.url, body.header, body.secret, body.variable, body.unread, body.value].all(v, v.contains("canary"))'
    plain: [status, secret]`).
		Edit("deploy/relay.yaml", "args: [api]", `args: [api]
          env:
            - {name: RELAY_SECRET, valueFrom: {secretKeyRef: {name: keys, key: given}}}
            - {name: RELAY_VARIABLE, value: canary-variable-5d1c}
            - {name: RELAY_UNREAD, value: canary-unread-c8d9}
            - {name: RELAY_VALUE, value: canary-value-61be}`)
}

const failingTest = `echo '--- FAIL: TestCharge (0.00s)'
echo '    charge_test.go:12: got canary-output-2a7f'
curl -s --noproxy '*' "$SHAKEDOWN_URL_API/echo" | grep -o '"secret":"[^"]*"'
exit 1
`

// gatherSinks makes a second run for the failing test, since that ends a run before its scenarios.
func gatherSinks(r *run) {
	collector, chat := telemetrytest.New(r.t), telegramtest.New(r.t)
	r.loseTemporal(r.t)
	r.lane = r.with(append(collector.Env(), "GIVEN="+canaries["in-operator-secret"], "BOT="+chat.Config().Token)...)
	write(r.t, r.SettingsPath(), fmt.Appendf(nil, "version: 1\nsecrets: {given: {env: GIVEN}}\ntelegram: {token: {env: BOT}, chat: %q, api: %q}\n",
		chat.Config().Chat, chat.Config().BaseURL))
	defer r.stop(r.t, syscall.SIGTERM)
	r.begin()
	first := r.command
	r.conclude()
	red := r.Qualify(r.t, r.repo.Write("e2e/api.sh", failingTest).Review(r.Installation)).Exits(1).Finds(verdict.E2EFailed).Says("TestCharge")
	for _, command := range []*harness.Process{first, red} {
		summary := command.Summary()
		// The checkout has the canaries that the project file spells out, and goes with the teardown.
		sinks["the status of "+summary.Run] = []byte(r.Run(r.t, "status", summary.Run, "--wait").Text())
		sinks["the output of "+summary.Run] = []byte(command.Text())
		sinks["the opened evidence of "+summary.Run] = must(json.Marshal(command.Evidence()))(r.t)
		gatherFiles(r, summary.Out)
		gatherFiles(r, r.Path("runs", summary.Run))
	}
	r.Run(r.t, "logs", r.id).Exits(0).Says("starting with [secret]")
	r.Run(r.t, "logs", red.Summary().Run).Exits(0).Says(`"secret":"[secret]"`, canaries["in-test-output"])
	harness.Eventually(r.t, "both runs' first and last messages", func() error {
		if n := len(chat.Messages()); n < 4 {
			return fmt.Errorf("%d messages", n)
		}
		return nil
	})
	sinks["history"] = histories(r)
	r.stop(r.t, syscall.SIGTERM) // the worker sends its last spans as it ends
	gatherFiles(r, r.Path("temporal"))
	sinks["Telegram"] = fmt.Append(nil, chat.Messages())
	sinks["spans"] = fmt.Append(nil, collector.Spans(), collector.Points())
	// A sink that we cannot read would hide every canary.
	for _, name := range []string{"history", "Telegram", "spans"} {
		if !bytes.Contains(sinks[name], []byte("through-")) {
			r.t.Errorf("%s does not even name a scenario", name)
		}
	}
}

func gatherFiles(r *run, dir string) {
	harness.Must(r.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			sinks[path] = read(r.t, path)
		}
		return err
	}))
}

// histories is every event of every workflow. In the wire format, a payload stands as the JSON that it is.
func histories(r *run) (all []byte) {
	temporal := dialTemporal(r.t, r.Stack(r.t).Address)
	listed := must(temporal.ListWorkflow(r.t.Context(), &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000}))(r.t).GetExecutions()
	if len(listed) < 2+len(r.experiments()) {
		r.t.Errorf("Temporal lists only %d workflows", len(listed))
	}
	for _, info := range listed {
		execution := info.GetExecution()
		for events := temporal.GetWorkflowHistory(r.t.Context(), execution.GetWorkflowId(), execution.GetRunId(), false, 0); events.HasNext(); {
			all = append(all, must(proto.Marshal(must(events.Next())(r.t)))(r.t)...)
		}
	}
	return all
}

func hidden(name string) trial {
	return trial{name: name, after: func(s *scene) {
		if canaries[name] == "" {
			s.Fatalf("there is no such canary")
		}
		for where, content := range sinks {
			// A command's own log stays on the machine, and is where its output is meant to be.
			if name == "in-test-output" && filepath.Base(where) == "e2e.log" {
				continue
			}
			for _, form := range forms(canaries[name]) {
				if bytes.Contains(content, []byte(form)) {
					s.Errorf("%s holds it, as %s", where, form)
				}
			}
		}
		s.note("in none of %d places", len(sinks))
	}}
}

// forms does not ask the redactor, whose work it checks. Inside longer base64, whole groups of three bytes keep their text.
func forms(value string) []string {
	all := []string{value, url.QueryEscape(value), hex.EncodeToString([]byte(value))}
	for shift := range 3 {
		groups := []byte(value[shift : shift+(len(value)-shift)/3*3])
		all = append(all, base64.StdEncoding.EncodeToString(groups), base64.URLEncoding.EncodeToString(groups))
	}
	return all
}
