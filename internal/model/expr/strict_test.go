package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/redact"
)

func fields(t *testing.T, text string) (set field.Set) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &set); err != nil {
		t.Fatal(err)
	}
	return set
}

func condition(t *testing.T, source string) *Expr {
	t.Helper()
	e, err := CompileCondition(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return e
}

func wantTrue(t *testing.T, vars field.Set, sources ...string) {
	t.Helper()
	for _, source := range sources {
		if holds, err := condition(t, source).Holds(vars); !holds || err != nil {
			t.Errorf("%s: want true, got %v, %v", source, holds, err)
		}
	}
}

func wantMisuse(t *testing.T, want Misuse, vars field.Set, sources ...string) {
	t.Helper()
	for _, source := range sources {
		if holds, err := condition(t, source).Holds(vars); !errors.Is(err, want) {
			t.Errorf("%s: want %q, got %v, %v", source, want, holds, err)
		}
	}
}

func TestANumberIsNeverComparedWithAString(t *testing.T) {
	vars := fields(t, `{"s": "500", "n": 500, "codes": ["500"], "both": [3, "3"], "byCode": {"500": 1}, "none": null}`)
	wantMisuse(t, errMixed, vars, `s != 500`, `s == 500`, `n != "500"`, `s != n`, `s < 501`, `n >= s`, `!(s in [500, 503])`, `!(500 in codes)`,
		`!(n in byCode)`, `codes != [500]`, `byCode != {"500": "1"}`, `codes.all(c, c != 500)`, `!sets.intersects(codes, [500])`,
		`!codes.hasAny([500])`, `sets.equivalent(codes, [500])`, `size(both.distinct()) == 2`)
	wantTrue(t, vars, `s == "500"`, `int(s) == n`, `n == 500.0`, `none != 500`, `s != null`, `s != 500 || n == 500`, `3 in both`, `!(1 in [])`,
		`s in byCode`, `codes != [500, 503]`, `[n] in [[500.0]]`, `!(gone in [1]) || true`, `true || n in gone`)
	if _, err := Eval(`s != 500`, vars); !errors.Is(err, errMixed) {
		t.Errorf("want the same error in a probe's field, got %v", err)
	}
}

func TestIntegersAreExact(t *testing.T) {
	vars := fields(t, `{"odd": 9007199254740993, "top": 18446744073709551615, "ids": [18446744073709551614, 18446744073709551615]}`)
	wantTrue(t, vars, `odd > 9007199254740992`, `odd > 9007199254740992.0`, `odd != 9007199254740992.0`, `sum([odd, 2]) == 9007199254740995`,
		`top == 18446744073709551615u`, `top > ids[0]`, `top > odd`, `top - ids[0] == 1`, `size(ids.distinct()) == 2`, `!(top - 2u in ids)`)
	if got, err := Eval(`[top, string(top)]`, vars); err != nil || got.String() != `[18446744073709551615,"18446744073709551615"]` {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAHashIsOnlyComparedForEquality(t *testing.T) {
	raw := fields(t, `{"v": "2026", "w": "2026", "n": 2026, "state": "done", "ids": ["a", "b"], "turned": ["b", "a"], "rows": [{"id": "a"}]}`)
	vars := redact.Policy{Key: []byte("k"), Named: []string{"id"}, Plain: []string{"state"}}.Fields(raw)
	wantMisuse(t, errHashed, vars, `v < "2020"`, `"2020" <= v`, `v >= w`, `size(v) == 4`, `v.size() > 0`, `ids.all(i, size(i) == 1)`,
		`size(v + "x") > 0`, `v.reverse() != w`, `int(v) > 0`, `size(bytes(v)) == 4`, `size(string(v)) == 4`, `ids == ids.sort()`,
		`ids.join(",") != "a,b"`, `"%s".format([v]) != "x"`, `rows.sortBy(r, r.id) == rows`, `string(n) != v`, `!(string(n) in [v])`)
	wantTrue(t, vars, `v == w`, `v != "2020"`, `string(v) != "2020"`, `size(ids) == 2`, `ids.reverse() == turned`, `ids.sort() == turned.sort()`,
		`size(state) == 4`, `state < "e"`, `ids[0] in turned + ids`, `rows.map(r, r.id) == [ids[0]]`)
	if got, err := Eval(`size(v)`, field.Set{"v": field.String("#000000000123")}); err != nil || !got.Equal(field.Int(13)) {
		t.Errorf("an answer holds no hashes, and got %v, %v", got, err)
	}
}

func TestHeadersMatchInAnyCase(t *testing.T) {
	vars := fields(t, `{"headers": {"x-key": "k", "etag": "e"}, "pods": [{"headers": {"x-key": "k"}}], "body": {"headers": {"X-Key": "own"}}}`)
	for _, source := range []string{
		`headers["X-Key"] == "k"`, `headers["X-" + "KEY"] == "k"`, `headers.ETag == "e"`, `"X-Key" in headers`, `!("X-Other" in headers)`,
		`has(headers["X-Key"]) && !has(headers.Other)`, `pods.all(p, p.headers["X-Key"] == "k")`, `body.headers["X-Key"] == "own"`, `size(headers) == 2`,
	} {
		if got, err := Eval(source, vars); err != nil || !got.Equal(field.Bool(true)) {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
}

func TestLongListsFitTheCostLimit(t *testing.T) {
	var ids, rows []field.Value
	for i := range 10_000 {
		ids = append(ids, field.String(fmt.Sprint("id-", i)))
		rows = append(rows, field.MapOf(field.Set{"id": ids[i]}))
	}
	vars := field.Set{"ids": field.ListOf(ids), "before.ids": field.ListOf(ids), "rest": field.ListOf(ids[1:]), "rows": field.ListOf(rows)}
	wantTrue(t, vars, `size(ids.distinct()) == size(ids)`, `size((ids + rest).distinct()) == 10000`, `size(rows.distinct()) == 10000`,
		`before.ids.all(i, i in ids)`, `before.ids.exists(i, !(i in rest))`, `ids.all(i, i in rest + ids)`, `ids.all(i, i in rows.map(r, r.id))`,
		`ids.filter(i, !(i in rest)) == ["id-0"]`, `ids == before.ids`, `ids.sort() == before.ids.sort()`, `sets.contains(ids, rest)`, `!rest.hasAll(ids)`,
		`rest.hasOnly(ids)`, `sets.equivalent(ids, before.ids)`, `!ids.hasExactly(rest)`, `rows.all(r, r.id in [r.id])`,
		`ids.all(i, i in ids.filter(j, j in before.ids))`)
	wantMisuse(t, errTooCostly, vars, `ids.all(i, ids.exists(j, i == j))`)
}

func TestGuarded(t *testing.T) {
	e := condition(t, `!has(before.ids) || has(n) && rows.all(r, has(r.id)) && m > 0`)
	if want := []string{"before.ids", "n"}; !slices.Equal(e.Guarded(), want) {
		t.Errorf("want %v, got %v", want, e.Guarded())
	}
}

func TestVersion1AnswersAsItDid(t *testing.T) {
	vars := fields(t, `{"s": "#0123456789ab", "odd": 9007199254740993, "before.big": 10000000000000000000}`)
	for _, source := range []string{`s != 500`, `s < "2020"`, `size(s) == 13`, `sum([odd]) == 9007199254740992`, `before.big / 2.0 == 5e18`} {
		if holds, err := condition(t, source).Version1().Holds(vars); !holds || err != nil {
			t.Errorf("%s: want true, got %v, %v", source, holds, err)
		}
		if holds, _ := condition(t, source).Holds(vars); holds {
			t.Errorf("%s still holds", source)
		}
	}
}
