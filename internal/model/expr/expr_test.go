package expr

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
)

func vars(t *testing.T) field.Set {
	t.Helper()
	body, err := field.Parse([]byte(`{"job":"j1","case":2.0,"outputs":[{"id":"a"},{"id":"b"}],"none":null}`))
	if err != nil {
		t.Fatal(err)
	}
	return field.Set{"body": body, "retries": field.Int(1), "harness.workloads.my-app.ready": field.Int(2)}
}

func TestEval(t *testing.T) {
	for source, want := range map[string]string{
		`body.job + "/" + string(body.case)`:         `"j1/2"`,
		`body.outputs.map(o, o.id)`:                  `["a","b"]`,
		`harness.workloads["my-app"].ready + 1`:      `3`,
		`sum([1, 2.5, retries])`:                     `4.5`,
		`sum([1, 2]) + 1`:                            `4`,
		`retries < 1.5`:                              `true`,
		`has(retries) && !has(gone)`:                 `true`,
		`has(before.ids) || has(body.gone)`:          `false`,
		`body.outputs.all(o, has(o.id))`:             `true`,
		`gone > 1 || retries == 1`:                   `true`,
		`{"n": body.none, "m": math.greatest(1, 2)}`: `{"m":2,"n":null}`,
	} {
		if got, err := Eval(source, vars(t)); err != nil || got.String() != want {
			t.Errorf("%s: want %s, got %v, %v", source, want, got, err)
		}
	}
}

func TestMissingIsNeverZero(t *testing.T) {
	for _, source := range []string{`gone == 0`, `!(gone > 0)`, `size(body.gone) == 0`, `before.retries <= retries`} {
		if got, err := Eval(source, vars(t)); err == nil {
			t.Errorf("%s: want an error, got %v", source, got)
		}
	}
}

func TestReads(t *testing.T) {
	e, err := Compile(`!has(before.ids) || before.ids.all(i, i in ids) && harness.workloads["my-app"].ready > math.least(n, 1) && s == "done"`)
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"before.ids", "harness.workloads.my-app.ready", "ids", "n", "s"}; !slices.Equal(e.Reads(), want) {
		t.Errorf("want %v, got %v", want, e.Reads())
	}
	if !slices.Contains(e.Strings(), "done") {
		t.Errorf("the literal is missing from %v", e.Strings())
	}
}

func TestRefusedConditions(t *testing.T) {
	for source, want := range map[string]string{
		`!status.startsWith("err")`: "conditions see strings hashed",
		`size(ids)`:                 "must be true or false",
		`retries >`:                 "column 10",
		`sise(ids) > 1`:             "undeclared reference to 'sise'",
	} {
		if _, err := CompileCondition(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", source, want, err)
		}
	}
}

func TestCostIsBounded(t *testing.T) {
	_, err := Eval(`lists.range(2000).all(a, lists.range(2000).all(b, lists.range(2000).all(c, a + b + c >= 0)))`, nil)
	if err == nil || !strings.Contains(err.Error(), "cost limit") {
		t.Errorf("want the cost limit, got %v", err)
	}
}

func TestOnlyRecentCompilationsAreKept(t *testing.T) {
	for n := range mostCompiled + 1 {
		if e, err := Compile(strconv.Itoa(n)); err != nil || e.Kind() != field.Int(0).Kind() {
			t.Fatalf("%d: %v", n, err)
		}
	}
	if kept := len(compiled.bySource); kept > mostCompiled {
		t.Errorf("%d are kept", kept)
	}
	for range 2 {
		if e, err := Compile("1 +"); e != nil || err == nil {
			t.Errorf("got %v and %v", e, err)
		}
	}
}
