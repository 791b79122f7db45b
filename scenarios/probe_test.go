package scenarios

import (
	"encoding/json"
	"reflect"
	"testing"
)

func withStart(t *testing.T, probes string) error {
	t.Helper()
	_, err := ParseProject(ProjectFile, []byte(`version: 1
name: shop
deploy: {sources: [{manifests: deploy}]}
scenarios: [scenarios]
operations:
  main: {steady: {harness.starting: false}, start: [`+probes+`]}
`))
	return err
}

const (
	anHTTP   = `http: {url: "http://api/${index}"}`
	anSQL    = `engine: postgres, address: "db:5432", user: app`
	aStream  = `repeat: {count: 2, every: 1s`
	oldIndex = `{http: {url: "http://api/"}, save: {index: body}}, `
)

func TestBadProbes(t *testing.T) {
	for probe, want := range map[string]string{
		`{` + anHTTP + `}`: "only the requests of a stream have an ${index}",
		`{` + anHTTP + `, ` + aStream + `, refused: errors > 0}}`:                     `an http answer does not offer "errors"`,
		oldIndex + `{` + anHTTP + `, ` + aStream + `}, fields: {a: acknowledged}}`:    `a stream whose ${index} is a saved value does not offer "acknowledged"`,
		`{exec: {target: sts/db, pod: web-0, command: [a]}}`:                          `"web-0" cannot be a pod of statefulset/db`,
		`{grpc: {address: "api:9090", method: a.B/C, DescriptorSet: YQ==}}`:           `unknown key "DescriptorSet"`,
		`{grpc: {address: "api:9090", method: Get}}`:                                  "write package.Service/Method",
		`{grpc: {address: "api.other:9090", method: a.B/C}}`:                          "would leave the experiment's namespace",
		`{grpc: {address: "api:9090", method: a.B/C, bytes: hex}}`:                    "choose from base64, text",
		`{grpc: {address: "api:9090", method: a.B/C}, ok: status == 0}`:               `a grpc answer does not offer "status"`,
		`{sql: {engine: mysql, address: "localhost:3306", user: a, query: b}}`:        "would leave the experiment's namespace",
		`{sql: {` + anSQL + `, query: "select '${unique}'"}}`:                         "list it under args",
		`{sql: {` + anSQL + `, query: "select $1", args: ["${id}"]}}`:                 "nothing before this probe saves ${id}",
		`{sql: {` + anSQL + `, query: "select 1", password: "${secrets.db.secret}"}}`: "nothing before this probe saves ${secrets.db.secret}",
	} {
		wantProblem(t, probe, withStart(t, probe), want)
	}
	if err := withStart(t, oldIndex+`{`+anHTTP+`}, {`+anHTTP+`, `+aStream+`}}`); err != nil {
		t.Errorf("a saved value may be named index, but got %v", err)
	}
}

func TestAFeatureThatWeLackIsRefusedAsThat(t *testing.T) {
	for probe, want := range map[string]string{
		`{kafka: {topic: a}}`:                                      "start[0].kafka: this kind of probe is not supported; run a client in an exec probe",
		`{http: {url: "http://api/", body: a}}`:                    "start[0].http.body: a body other than json or form is not supported; use one of those, or run a client in an exec probe",
		`{http: [{url: "http://api/"}, {url: "http://web/"}]}`:     "start[0].http: 2 are listed, and more than one is not supported here; keep one, without the list around it",
		`{http: {url: "http://api/", each: [deploy/a, deploy/b]}}`: "start[0].http.each: 2 are listed, and more than one is not supported here; keep one, without the list around it",
	} {
		if err, want := withStart(t, probe), "shakedown.yaml:6: operations.main."+want; err == nil || err.Error() != want {
			t.Errorf("want only %s\ngot %v", want, err)
		}
	}
	const oracle = `{sql: {engine: oracle, address: "db:1521", user: a, query: b}}`
	wantProblem(t, oracle, withStart(t, oracle), `the engine "oracle" is not supported`)
}

func TestAProbeInAJournalKeepsItsDescriptors(t *testing.T) {
	probe := Probe{GRPC: &GRPCProbe{Address: Address{"api", 9090}, Method: "a.B/C", Descriptors: "api.binpb", DescriptorSet: []byte{10, 0}}}
	var read Probe
	if stored, err := json.Marshal(probe); err != nil || json.Unmarshal(stored, &read) != nil || !reflect.DeepEqual(read, probe) {
		t.Errorf("got %+v and %v", read.GRPC, err)
	}
}
