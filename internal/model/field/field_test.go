package field

import (
	"encoding/json"
	"testing"
)

func TestExpectations(t *testing.T) {
	for _, c := range []struct {
		want, got       string
		holds, exceeded bool
	}{
		{`3`, `3.0`, true, false},
		{`3`, `"3"`, false, false},
		{`3`, `4`, false, true},
		{`0`, `null`, false, false},
		{`null`, `null`, true, false},
		{`9007199254740993`, `9007199254740992`, false, false},
		{`{"max": 9007199254740992}`, `9007199254740993`, false, true},
		{`{"min": 9007199254740993}`, `9007199254740992`, false, false},
		{`18446744073709551614`, `18446744073709551615`, false, true},
		{`{"min": -1, "max": 18446744073709551615}`, `18446744073709551615`, true, false},
		{`1e18`, `1000000000000000000`, true, false},
		{`9007199254740993`, `9007199254740993.0`, true, false},
		{`[]`, `[]`, true, false},
		{`[]`, `null`, false, false},
		{`{"max": 2}`, `2`, true, false},
		{`{"min": 1, "max": 2}`, `2.5`, false, true},
		{`{"min": 1}`, `"2"`, false, false},
		{`{"subset_of": ["a"]}`, `[]`, true, false},
		{`{"subset_of": ["a"]}`, `["a", "b"]`, false, false},
		{`{"subset_of": []}`, `"a"`, false, false},
	} {
		var written, want Expectation
		err := json.Unmarshal([]byte(c.want), &written)
		// Evidence stores it, and a verifier must read back the same thing.
		stored, _ := json.Marshal(written)
		got, _ := Parse([]byte(c.got))
		if err != nil || json.Unmarshal(stored, &want) != nil || want.Holds(got) != c.holds || want.Exceeded(got) != c.exceeded {
			t.Errorf("%s against %s: holds %v, exceeded %v, %v", c.want, c.got, want.Holds(got), want.Exceeded(got), err)
		}
	}
}

func TestAMapIsAlwaysBounds(t *testing.T) {
	for _, text := range []string{`{}`, `{"mx": 2}`, `{"max": "2"}`, `{"max": 2, "subset_of": []}`} {
		if err := json.Unmarshal([]byte(text), &Expectation{}); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func parsed(t *testing.T, text string) Value {
	t.Helper()
	value, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMismatch(t *testing.T) {
	for _, c := range []struct {
		want, got string
		mismatch  bool
	}{
		{`3`, `"3"`, true},
		{`"3"`, `3`, true},
		{`[{"n": 3}]`, `[{"n": "3"}]`, true},
		{`{"max": 3}`, `"3"`, true},
		{`{"min": 3}`, `null`, true},
		{`{"subset_of": [3]}`, `["3"]`, true},
		{`{"subset_of": [3]}`, `3`, true},
		{`3`, `4`, false},
		{`3`, `null`, false},
		{`[3, 1]`, `["3", 2]`, false},
		{`{"max": 3}`, `4`, false},
		{`{"subset_of": [3, "a"]}`, `["a"]`, false},
	} {
		var want Expectation
		if err := json.Unmarshal([]byte(c.want), &want); err != nil {
			t.Fatal(err)
		}
		if got := parsed(t, c.got); (want.Mismatch(got) != nil) != c.mismatch || want.Version1().Mismatch(got) != nil {
			t.Errorf("%s against %s: %v", c.want, c.got, want.Mismatch(got))
		}
	}
}

func TestVersion1RoundsBounds(t *testing.T) {
	want := Expectation{Max: new(Int(1 << 53))}.Version1()
	if !want.Holds(Int(1<<53+1)) || want.Exceeded(Int(1<<53+1)) || want.Holds(Int(1<<53+2)) {
		t.Error("want the comparison of two floats")
	}
}

func TestArithmeticIsExact(t *testing.T) {
	for _, c := range []struct {
		a, b, difference string
		order            int
	}{
		{`18446744073709551615`, `18446744073709551614`, `1`, 1},
		{`9223372036854775807`, `9223372036854775808`, `-1`, -1},
		{`9223372036854775807`, `-9223372036854775808`, `18446744073709551615`, 1},
		{`2.5`, `0.5`, `2`, 1},
		{`3`, `3.0`, `0`, 0},
	} {
		a, b := parsed(t, c.a), parsed(t, c.b)
		difference, _ := a.Minus(b)
		if order, ok := a.Compare(b); !ok || order != c.order || !difference.Equal(parsed(t, c.difference)) {
			t.Errorf("%s and %s: order %d, difference %v", c.a, c.b, order, difference)
		}
	}
	_, ordered := Int(1).Compare(String("1"))
	if _, subtracted := Int(1).Minus(String("1")); ordered || subtracted {
		t.Error("a string was taken for a number")
	}
}

func TestANumberReadsAloneAsItDoesInAList(t *testing.T) {
	for _, text := range []string{"0", "7\n", " 7", "-7", "1.0", "1.5", "1e3", "1e999", "18446744073709551615", "100000000000000000001", "01", "1 2", "1x", "1.", "0x10", "1_000"} {
		alone, err := Parse([]byte(text))
		list, listErr := Parse([]byte("[" + text + "]"))
		if items, _ := list.Items(); (err == nil) != (listErr == nil) || err == nil && alone != items[0] {
			t.Errorf("%q is %#v (%v) alone, and %#v (%v) in a list", text, alone, err, list, listErr)
		}
	}
}

func TestLongIntegersStayDistinctThroughJSON(t *testing.T) {
	const text = `[18446744073709551615,100000000000000000000,100000000000000000001,100000000000000000002]`
	value := parsed(t, text)
	items, _ := value.Items()
	if !parsed(t, value.String()).Equal(ListOf(items)) || items[1].Equal(items[2]) || items[2].Equal(items[3]) {
		t.Errorf("%s became %v", text, value)
	}
}
