package scenarios

import "testing"

const shaped = `
version: 1
name: shop
deploy: {sources: [{manifests: deploy}]}
workers: [deployment/worker]
witnesses: {bank: {identity: body.n}}
scenarios: [scenarios]
operations:
  job:
    start:
      - http: {url: "http://api/"}
        fields: {code: status, page: text}
    observe:
      - http: {url: "http://api/"}
        fields:
          state: body.state
          phase: body.phase
          phases: body.phases
          paid: body.paid
          total: body.total
          done: body.done
          seconds: body.seconds
          ids: body.rows.map(r, r.id)
          dead: size(body.dead)
          late: body.lag > 5
          maybe: "has(body.x) ? body.x : 0"
          perhaps: "!has(body.x) ? [] : body.x"
    plain: [state]
    counters: [seconds]
    terminal: phase == "done"
    steady: {paid: 5}
`

func shapedScenario(t *testing.T, text string) error {
	t.Helper()
	project, err := ParseProject(ProjectFile, []byte(shaped))
	if err != nil {
		t.Fatal(err)
	}
	_, err = ParseScenario("s.yaml", []byte(head+text), project)
	return err
}

func TestChecksThatCanNeverHoldAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`expect: {physical_external_calls: "3"}`:                         `is a number, and could never be a string`,
		`expect: {duplicate_external_calls: [0, 1]}`:                     `a range as {min:, max:}`,
		`expect: {harness.workloads.api.ready: true}`:                    `could never be a boolean`,
		`expect: {worker_restarts: {subset_of: [0]}}`:                    `could never be a list`,
		`expect: {worker_restarts: -1}`:                                  `never negative`,
		`expect: {seconds: {max: -0.5}}`:                                 `never negative`,
		`expect: {harness.witnesses.bank.calls: 1.5}`:                    `is a whole number`,
		`expect: {dead: {min: 0.2, max: 0.8}}`:                           `is a whole number`,
		`expect: {harness.starting: true}`:                               `is false at the end`,
		`expect: {code: "200"}`:                                          `code is a number`,
		`expect: {page: 1}`:                                              `page is a string`,
		`expect: {ids: {max: 3}}`:                                        `ids is a list`,
		`expect: {late: "false"}`:                                        `late is a boolean`,
		`expect: {paid: "5"}`:                                            `the operation treats paid as a number`,
		`expect: {paid: total}`:                                          `and not the field of that name`,
		`expect: {total: before.total}`:                                  `and not the field of that name`,
		`expect: {paid: {max: total}}`:                                   `min and max are numbers`,
		`always: {a: worker_restarts != "1"}`:                            `is a number, and is compared with a string`,
		`always: {a: '!(code in ["500"])'}`:                              `is a number, and is compared with a string`,
		`always: {a: 'total < "2020"'}`:                                  `conditions see strings hashed`,
		`always: {a: 'ids.all(i, "a" <= i)'}`:                            `conditions see strings hashed`,
		`always: {a: state != phase}`:                                    `state is plain and phase is hashed`,
		`always: {a: 'phases.exists(p, p == state)'}`:                    `state is plain and phases is hashed`,
		`expect: {paid: {min: 9007199254740993, max: 9007199254740992}}`: `min is above max`,
	} {
		wantProblem(t, text, shapedScenario(t, text), want)
	}
	_, err := ParseProject(ProjectFile, edited(t, []byte(shaped), "paid: 5", "paid: total"))
	wantProblem(t, "steady", err, `steady.paid: this expects the text "total"`)
}

func TestChecksThatCanHoldAreAccepted(t *testing.T) {
	for _, text := range []string{
		`expect: {state: done, phase: done, page: done}`,
		`expect: {maybe: none, perhaps: none, seconds: 0.5, dead: {min: -1, max: 0.5}, code: {min: 199.5, max: 200}}`,
		`expect: {ids: {subset_of: [a]}, late: false, harness.starting: false}`,
		`always: {a: 'state < "e" && phase != "x" && paid <= total && size(ids) > 0 && phase in phases && ids.all(code, code != "a")'}`,
	} {
		if err := shapedScenario(t, text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestIntegersInFilesAreExact(t *testing.T) {
	project, err := ParseProject(ProjectFile, edited(t, []byte(shaped), "paid: 5", "paid: {min: 9007199254740993, max: 18446744073709551615}"))
	if got := project.Operations["job"].Steady["paid"].String(); err != nil || got != "9007199254740993 to 18446744073709551615" {
		t.Errorf("got %s, %v", got, err)
	}
}
