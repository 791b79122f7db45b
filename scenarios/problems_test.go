package scenarios

import (
	"fmt"
	"strings"
	"testing"
)

func wantProblem(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.100q:\nwant %s\ngot  %v", input, want, err)
	}
}

func TestBadProjects(t *testing.T) {
	for _, c := range [][3]string{
		{"version: 1", "version: 2\nnovel: true", `:1: version: version 2 is newer than this program, which reads version 1; upgrade shakedown`},
		{"version: 1\n", "", `the key "version" is missing; add it`},
		{"name: shop", "name: ../shop", `:2: name: "../shop" cannot name a file or a Service`},
		{"name: shop", "name: shop\nname: other", `:3: duplicate key "name", first given on line 2`},
		{"workers:", "wrokers:", `:11: unknown key "wrokers"; did you mean "workers"?`},
		{"workers: [deployment/worker]", "workers: deployment/worker", `:11: workers: found the text "deployment/worker"; write a list`},
		{"[deployment/worker]", "[worker]", `:11: workers[0]: "worker" is not a workload`},
		{"[deployment/worker]", "[deployment/worker, deploy/worker]", `workers[1]: duplicate name "deployment/worker"`},
		{"run: go test ./...}", "run: a}\n  - {name: unit, run: b}", `:5: ci[1]: duplicate name "unit"`},
		{"{dockerfile: Dockerfile}", "{go: ., ref: a}", `:6: images.shop: go and ref exclude each other; keep one`},
		{"{dockerfile: Dockerfile}", "{go: ., target: a}", `images.shop.target: this key does nothing without dockerfile`},
		{"[{manifests: deploy}]", "[]", `deploy.sources: there is nothing to deploy`},
		{"[{manifests: deploy}]", "[{}]", `deploy.sources[0]: nothing is chosen; give one of compose, helm, kustomize, manifests`},
		{"password: generate", "password: hunter2", `:10: secrets.database.password: a secret's value never goes in this file`},
		{"  payments:", "  Payments:", `witnesses.Payments: "Payments" cannot name a file or a Service`},
		{"body.job +", "bdy.job +", `:14: witnesses.payments.identity: a request does not offer "bdy"; did you mean "body"?`},
		{"after: 200ms", "after: 200", `:15: witnesses.payments.respond.after: the duration 200 has no unit`},
		{"after: 200ms", "status: 0", `respond.status: 0 is not a final HTTP status`},
		{"after: 200ms", `status: "200"`, `found the text "200"; write a plain number, without quotes`},
		{"after: 200ms", "status: 0200", `0200 could be octal or decimal`},
		{"    identity:", "    hosts: https://pay.example\n    identity:", `"https://pay.example" is not a host name`},
		{"    identity:", "    hosts: [192.0.2.1]\n    identity:", `is not a host name`},
		{"    identity:", "    hosts: [Pay.example., pay.example]\n    identity:", `duplicate name "pay.example"`},
		{"  payments:", "  mail: {identity: path, hosts: '*.pay.example'}\n  payments:\n    hosts: api.pay.example", `the witness mail answers to api.pay.example too`},
		{"    identity:", "    routes: [{}]\n    identity:", `respond and routes exclude each other`},
		{"respond: {json: {ok: true, note: café}, after: 200ms}", "routes: [{}, {}]", `routes[0]: this route takes every call`},
		{"respond: {json: {ok: true, note: café}, after: 200ms}", "routes: [{match: 'size(path)'}]", `a condition must be true or false`},
		{"respond: {json: {ok: true, note: café}, after: 200ms}", "routes: [{respond: {json: '${body.n}'}}]", `a witness knows only the call`},
		{"café}, after", "'${call.bdy}'}, after", `a call does not offer "bdy"; did you mean "body"?`},
		{"after: 200ms", "events: [{data: a}]", `json and events exclude each other`},
		{"after: 200ms", "every: 1s", `this key does nothing without events`},
		{"after: 200ms", "body: text", `a body other than json or events is not supported`},
		{"    identity:", "    callbacks: {url: 'http://hooks.example/'}\n    identity:", `would leave the experiment's namespace`},
		{"    identity:", "    callbacks: {url: 'http://api/', secret: s}\n    identity:", `signing a callback is not supported`},
		{"nats:4222", "nats", `:17: links.broker.to: "nats" is not an address`},
		{"database.password}", "database.pasword}", `saves ${secrets.database.pasword} (for a shell variable, drop the braces); did you mean "secrets.database.password"?`},
		{"${unique}", "${id}", `:23: operations.job.start[0].http.json: nothing before this probe saves ${id}`},
		{"jobs/${id}", "jobs/${id", `a ${ is never closed`},
		{"http://api:8080/jobs/", "http://api.other:8080/", `:26: operations.job.observe[0].http.url: the host "api.other" would leave the experiment's namespace`},
		{"http://api:8080/jobs/", "http://192.0.2.1/", `would leave the experiment's namespace`},
		{"http://api:8080/jobs/", "http://localhost/", `would leave the experiment's namespace`},
		{"http://api:8080/jobs/", "http://api", `the host comes from a ${…} value`},
		{"http://api:8080/jobs/", "http://a:b@api/", `the URL holds credentials`},
		{"http://api:8080/jobs/", "api:8080/", `this is not an http or https URL`},
		{"state: body.status", "state: body.status +", `:28: operations.job.observe[0].fields.state: the CEL does not compile`},
		{"state: body.status", "state: exit_code", `an http answer does not offer "exit_code"; choose from body, headers, status, text`},
		{"retries: body.retries", "oom_events: body.retries", `"oom_events" belongs to the harness and cannot be redefined`},
		{"retries: body.retries", "re-tries: body.retries", `CEL could not read the name "re-tries"`},
		{"save: {id: body.id}", "fields: {state: status}", `duplicate field "state"`},
		{"[sleep, 1]}", "[sleep]}\n        repeat: {count: 2, every: 1s}", `only a start probe can repeat`},
		{"latency_ms.max", "latency_ms.p98", `a stream's answer does not offer "latency_ms.p98"`},
		{"plain: [state]", "plain: [stat]", `unknown field "stat"; did you mean "state"?`},
		{"terminal: state", "terminal: stat", `:33: operations.job.terminal: nothing observes the field "stat"; did you mean "state"?`},
		{`state in ["completed", "failed"]`, `state.startsWith("c")`, `conditions see strings hashed`},
		{"retries: {max: 2}", "retrys: {max: 2}", `:36: operations.job.steady.retrys: nothing observes the field "retrys"`},
		{"retries: {max: 2}", "retries: {mx: 2}", `steady.retries: unknown key "mx"`},
		{"retries: {max: 2}", "retries: {}", `this is not an expectation`},
		{"retries: {max: 2}", "retries: {min: 3, max: 2}", `min is above max`},
		{"retries: {max: 2}", "retries:", `steady.retries: the value is missing`},
		{"{slowest: {max: 500}}", "{}", `:44: operations.load.steady: the steady state is empty, so anything would pass`},
		{"[scenarios/*.yaml]", "[]", `:45: scenarios: there are no scenarios`},
		{"[scenarios/*.yaml]", "[*.yaml]", `put quotes around a value that begins with *`},
	} {
		_, err := ParseProject(ProjectFile, edited(t, read(t, "testdata/project.yaml"), c[0], c[1]))
		wantProblem(t, c[1], err, c[2])
	}
}

func TestBadScenarios(t *testing.T) {
	project, _ := fixtures(t)
	const (
		kill    = "fault: {kind: pod-delete, target: deploy/worker}\n"
		network = "fault: {kind: network, link: broker, toxic: "
		down    = "fault: {kind: network, down: true, "
		two     = "faults: {a: {kind: pod-delete, target: deploy/worker}, b: {kind: network, link: broker, down: true}}\n"
		refuse  = "fault: {kind: http, witness: payments, "
		weak    = "control: {env: {deploy/worker: {A: b}}, violates: "
	)
	for text, want := range map[string]string{
		"fault:":                                                                                     `s.yaml:5: fault: the value is missing`,
		"fault: {kind: http, link: broker}":                                                          `the fault would do nothing; give respond, drop: true or a delay`,
		"fault: {kind: http, drop: true}":                                                            `give one of link, to, witness`,
		refuse + "drop: true, respond: {status: 500}}":                                               `respond and drop exclude each other`,
		refuse + "respond: {}}":                                                                      `give one of grpc_status, status`,
		refuse + "respond: {grpc_status: UNAVAILABL}}":                                               `did you mean "UNAVAILABLE"?`,
		refuse + "drop: true, times: 0}":                                                             `fault.times: the fault would meet nothing`,
		refuse + "drop: true, match: 'verb == 1'}":                                                   `a request does not offer "verb"`,
		refuse + "delay: 5s, for: 1s}":                                                               `before any exchange had felt its delay of 5s`,
		refuse + "drop: true}\nexpect: {harness.witnesses.payments.status_503: 0}":                   `nothing observes the field`,
		"fault: {kind: callback, witness: payments, copies: 2}":                                      `the witness payments never calls back`,
		"fault: {kind: partition, target: sts/db, from: peer}":                                       `unknown side "peer"; did you mean "peers"?`,
		"fault: {kind: partition, target: sts/db, from: [peers, sts/a]}":                             `"peers" is not a workload`,
		"fault: {kind: partition, target: sts/db, direction: in}":                                    `unknown direction "in"`,
		"fault: {kind: rollout, target: sts/db, from: --all}":                                        `this is not one commit`,
		"fault: {kind: rollout, target: sts/db, from: a..b}":                                         `this is not one commit`,
		"faults: {a: {kind: rollout, target: sts/db}, b: {kind: rollout, target: sts/db, from: v1}}": `has upgraded statefulset/db already`,
		"fault: {kind: network, down: true, held_only: true}":                                        `no connection is held`,
		down + "link: broker}\ngate: {to: 'db:5432', call: 1}":                                       `no workload uses the link`,
		"fault: {kind: cpu, target: sts/db, limit: 5m}":                                              `write 10m or more`,
		"fault: {kind: dns, target: sts/db, match: path == ''}":                                      `a lookup does not offer "path"`,
		down + "link: [broker, broker]}":                                                             `duplicate name "broker"`,
		down + "link: broker, loss: 5}":                                                              `harming single packets is not supported`,
		"fault: {kind: pod-delte}":                                                                   `unknown kind of fault "pod-delte"; did you mean "pod-delete"?`,
		"fault: {kind: pod-delete}":                                                                  `fault.target: a pod-delete fault needs this key`,
		"fault: {kind: custom, inject: []}":                                                          `fault.restored: a custom fault needs this key`,
		"fault: {kind: network, link: broker}":                                                       `fault: nothing is chosen; give one of down, toxic`,
		"fault: {kind: network, link: brokr}":                                                        `fault.link: unknown link "brokr"; did you mean "broker"?`,
		"fault: {kind: network, down: yes}":                                                          `found the text "yes"; write true or false`,
		"fault: {kind: scale, link: broker}":                                                         `fault.link: this key does not belong to a scale fault`,
		"fault: {kind: network, down: true}":                                                         `fault: nothing is chosen; give one of link, to`,
		down + "link: broker, to: 'nats:4222'}":                                                      `link and to exclude each other`,
		down + "link: broker, from: deploy/worker}":                                                  `fault.from: this key does nothing without to`,
		down + "to: 'nats:4222'}":                                                                    `no workload uses the link`,
		down + "from: [deploy/a, deployment/a], to: 'sts/db:1'}":                                     `duplicate name "deployment/a"`,
		down + "from: deploy/worker, to: sts/db}":                                                    `"sts/db" is not an address`,
		kill + "gate: {call: 1}":                                                                     `gate: nothing is chosen; give one of link, to, witness`,
		kill + "gate: {witness: payments, link: broker, call: 1}":                                    `link and witness exclude each other`,
		kill + "gate: {witness: payments, call: 1, at: request}":                                     `gate.at: this key does nothing without link`,
		kill + "gate: {witness: payments, call: 1, match: verb == 'GET'}":                            `gate.match: this key does nothing without link`,
		kill + "gate: {link: brokr, call: 1}":                                                        `unknown link "brokr"; did you mean "broker"?`,
		kill + "gate: {link: broker, call: 1, at: reqest}":                                           `unknown moment "reqest"; did you mean "request"?`,
		kill + "gate: {link: broker, call: 1, match: summry == 'a'}":                                 `did you mean "summary"?`,
		kill + "gate: {link: broker, call: 1, match: verb ==}":                                       `gate.match: `,
		"fault: {kind: scale, replicas: -1}":                                                         `write a count from 0 to 100`,
		"fault: {kind: scale, target: ds/a}":                                                         `a DaemonSet cannot be scaled`,
		"fault: {kind: memory, headroom: [64MB]}":                                                    `"64MB" is not an amount of memory`,
		"fault: {kind: memory, headroom: [0, 1k]}":                                                   `list the headroom from most to least`,
		"fault: {kind: config-skew, env: {}}":                                                        `fault.env: the value is empty`,

		network + "{type: latency, toxicity: 0, attributes: {latency: 1}}}": `toxicity 0 is not a chance that the toxic applies`,
		network + "{type: timeout, toxicity: 1.5}}":                         `toxicity 1.5 is not a chance`,
		network + "{type: timeout, toxicity: null}}":                        `toxicity: the value is missing`,
		network + "{type: timeout, stream: down}}":                          `unknown stream "down"`,
		network + "{type: timeout, name: a/b}}":                             `"a/b" is not a usable name`,
		network + "{type: latency}}":                                        `a latency of 0 would do nothing`,
		network + "{type: latency, attributes: {latency: 750ms}}}":          `write a plain number, without quotes, separators or a unit`,
		network + "{type: latency, attributes: {latency: 0.5}}}":            `write a whole number`,
		network + "{type: slow_close}}":                                     `a delay of 0 would do nothing`,
		network + "{type: bandwidth}}":                                      `a rate of 0 would stall the proxy`,
		network + "{type: bandwidth, attributes: {rate: -1}}}":              `-1 would do nothing or crash the proxy`,
		network + "{type: slicer, attributes: {delay: 5}}}":                 `slices of no size would crash the proxy`,
		network + "{type: noop}}":                                           `a noop toxic does nothing`,
		network + "{type: packet_loss}}":                                    `unknown toxic "packet_loss"; choose from bandwidth,`,

		"steps: [start, inject]":                                            `steps[1]: there is no fault to inject`,
		"steps: [start, start]":                                             `the operation is started twice`,
		"steps: [stard]":                                                    `did you mean "start"?`,
		"steps: [wait: retries > 0]":                                        `the operation is never started`,
		"steps: [start, {wait: a, keep: b}]":                                `keep and wait exclude each other`,
		"steps: [start, keep: retries > 0]":                                 `the condition is kept for no time`,
		"steps: [start, {wait: retries > 0, for: 1s}]":                      `steps[1].for: this key does nothing without keep`,
		"steps: [start, start: load]":                                       `a further operation needs a name`,
		"steps: [start, {start: load, as: retries}]":                        `duplicate name "retries"`,
		"steps: [start, {start: load, as: harness}]":                        `belongs to the harness`,
		"steps: [wait: o.slowest > 1, {start: load, as: o}]":                `nothing observes the field "o.slowest"`,
		"steps: [do: {http: {url: 'http://api/${id}'}}, start]":             `nothing before this probe saves ${id}`,
		kill + "steps: [start]":                                             `the fault is never injected`,
		kill + "steps: [start, restore, inject]":                            `s.yaml:6: steps[1]: restore comes before inject`,
		kill + "steps: [start, inject, inject]":                             `inject comes twice`,
		kill + "steps: [inject, restore, start]":                            `the fault is undone before the operation starts`,
		kill + "steps: [start, wait: before.retries > 0, inject]":           `but this comes before inject`,
		kill + "steps: [inject, start]\ngate: {witness: payments, call: 1}": `no call can reach before start`,
		kill + "gate: {witness: payment, call: 1}":                          `unknown witness "payment"; did you mean "payments"?`,
		kill + "gate: {witness: payments, call: 0}":                         `calls count from 1`,
		"gate: {witness: payments, call: 1}":                                `there is no fault; add one, or remove the gate`,

		kill + two: `fault and faults exclude each other`,
		"fault: [{kind: pod-delete}, {kind: scale}]":               `give each a name under faults`,
		"faults: {a: {kind: pod-delete}}":                          `faults.a.target: a pod-delete fault needs this key`,
		"faults: {a: }":                                            `faults.a: the value is missing`,
		"faults: {a@b: {kind: pod-delete, target: deploy/worker}}": `"a@b" cannot name a file`,
		"faults: {a: {kind: pod-delete, target: deploy/worker, gate: {witness: payments, call: 0}}}": `faults.a.gate.call: calls count from 1`,
		"fault: {kind: pod-delete, target: deploy/worker, gate: {witness: payments, call: 1}}":       `move it up one level`,
		two + "gate: {witness: payments, call: 1}":                                                   `move it into that fault`,
		two + "steps: [start, inject]":                                                               `write {inject: NAME}`,
		two + "steps: [start, inject: a]":                                                            `add the step {inject: b}`,
		two + "steps: [start, inject: a, inject: c]":                                                 `unknown fault "c"`,
		two + "steps: [start, inject: a, inject: b, inject: b]":                                      `put {restore: b} before this step`,
		two + "steps: [start, inject: a, restore: b, inject: b]":                                     `steps[2]: restore comes before inject`,
		kill + "steps: [start, inject: a]":                                                           `a single fault has no name`,

		"always: {a: before.retries == 0}":                              `but this scenario has no fault`,
		"always: {a: harness.gate_holding}":                             `it needs a scenario with a gate`,
		"always: {a: 1 + 1}":                                            `a condition must be true or false`,
		"always: {retries: 'true'}":                                     `which is a field too`,
		"always:\n  a: !has(retries)":                                   `s.yaml:6: YAML takes "!has(retries)" for a tag; put quotes around`,
		"expect: {harness.witnesses.bank.calls: 1}":                     `nothing observes the field "harness.witnesses.bank.calls"`,
		"invariants: {a: retires == 0}":                                 `nothing observes the field "retires"`,
		"invariants: {a: retries == 0}\nalways: {a: retries == 0}":      `which another check or invariant has`,
		"fault: {kind: pod-delete, target: deployment/worker, for: 5s}": `does not belong to a pod-delete fault`,
		"fault: {kind: network, link: broker, for: 1s, toxic: {type: latency, attributes: {latency: 2000}}}": `its delay of 2s; write at least that`,
		"converge: {quiet: 65}":                         `has no unit`,
		"converge: {observations: 0}":                   `fewer than two observations`,
		"converge: {interval: 1m}":                      `3 observations 1m0s apart do not fit in 1m0s`,
		"converge: {deadline: 0s}":                      `converge.deadline: no time is allowed`,
		"env: {deploy/a: {A: b}, deployment/a: {A: c}}": `duplicate key "deployment/a", spelt another way`,
		weak + "[retries]}":                             `there is no fault; add one, or remove the control`,
		kill + weak + "[retrie]}":                       `unknown check "retrie"; did you mean "retries"?`,
		kill + weak + "[]}":                             `the control names nothing that must go wrong`,
		kill + "control: {violates: [retries]}":         `the control is the same build as the candidate`,
	} {
		_, err := ParseScenario("s.yaml", []byte(head+text), project)
		wantProblem(t, text, err, want)
	}
}

func TestUnreadableFiles(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for text, want := range map[string]string{
		"":                           `the file is empty`,
		"# only this\n":              `the file is empty`,
		"- version: 1":               `the file holds a list`,
		"\xff\xfev\x00:\x00":         `the file is encoded as UTF-16; save it as UTF-8`,
		"v\x00e\x00r\x00":            `the file is encoded as UTF-16`,
		"\xff\xfe\x00\x00v\x00\x00":  `the file is encoded as UTF-32`,
		"version: 1\nname: caf\xe9":  `:2: the file is not UTF-8 (it may be Latin-1 or Windows-1252)`,
		"a:\n\u00a0 b: 1":            `:2: the line is indented with a no-break space`,
		"a:\n\tb: 1":                 `:2: not valid YAML or JSON: the line is indented with a tab; indent with spaces`,
		"a: 1\n<<<<<<< HEAD\n":       `:2: the file holds a merge conflict`,
		"```yaml\na: 1\n```":         `:1: not valid YAML or JSON: this is a Markdown fence`,
		"a:\u00a01\nb: 2":            `:1: not valid YAML or JSON: the line holds a no-break space`,
		"a: [1\nb: 2":                `not valid YAML or JSON`,
		"a: 1\n---\nb: 2":            `:3: a second document begins here`,
		"a: &a [*a]":                 `the alias *a has no anchor`,
		"{\"a\": 1,\n \"a\": 2}":     `:2: duplicate key "a", first given on line 1`,
		"\"a\\e[2J\": 1":             `unknown key "a\x1b[2J"`,
		bomb:                         `with its aliases expanded, the file is over the limit of 20000 values`,
		strings.Repeat("[", 100_000): `nested deeper than the limit of 32 levels`,
		strings.Repeat("- ", 50_000): `nested deeper than the limit of 32 levels`,
		strings.Repeat("[", 40) + strings.Repeat("]", 40): `nested deeper than the limit of 32 levels`,
		strings.Repeat("#", 300<<10):                      `larger than the limit of 256 KiB`,
	} {
		_, err := ParseProject(ProjectFile, []byte(text))
		wantProblem(t, text, err, want)
	}
}
