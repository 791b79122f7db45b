package contract

import (
	"testing"

	"github.com/shakedown/shakedown/scenarios"
)

func TestAKeyFromALaterVersionChangesNothing(t *testing.T) {
	type first struct {
		Name string `json:"name"`
	}
	type later struct {
		Name     string `json:"name"`
		Note     string `json:"note,omitempty"`
		Patience int    `json:"patience,omitempty" default:"5"`
	}
	of := func(document any) Contract {
		c := Contract{Terms: Terms{}, defaulted: map[string]bool{}}
		c.addDocument(document, ofScenario, "a")
		return c
	}
	old := of(first{"a"})
	if unused := of(later{"a", "", 5}); unused.Digest() != old.Digest() || len(Diff(old.Terms, unused)) > 0 {
		t.Errorf("unused keys count: %v", Diff(old.Terms, unused))
	}
	if used := of(later{"a", "", 6}); used.Digest() == old.Digest() || len(Diff(old.Terms, used)) != 1 {
		t.Errorf("a used key does not count: %v", Diff(old.Terms, used))
	}
}

func TestSpellCEL(t *testing.T) {
	for source, want := range map[string]string{
		"!has( a.b )||a.b.all(i,i in[ 'x' ])": `!has(a.b) || a.b.all(i, i in ["x"])`,
		"a\n  .size()>=1e-3 // why":           "a.size() >= 1e-3",
		`a == "two  spaces // kept"`:          `a == "two  spaces // kept"`,
		`a == 'say "b"'`:                      `a == 'say "b"'`,
		`a == r"\"+"  x"`:                     `a == r"\"+"  x"`,
		"a == '''x'  'y'''":                   "a == '''x'  'y'''",
		"a // || b\n&& c":                     "a && c",
	} {
		if got := spellCEL(source); got != want {
			t.Errorf("%s: want %s, got %s", source, want, got)
		}
	}
}

func TestDifferentPathsNeverShareAKey(t *testing.T) {
	if key("a > b") == key("a", "b") || key(`"a"`) == key("a") || key("a", "") == key("a") {
		t.Error("two paths share a key")
	}
}

func TestLineEndingsCountWhereTheyMatter(t *testing.T) {
	for _, c := range []struct {
		name, other string
		same        bool
	}{{"a.go", "a\r\nb\r\n", true}, {"a.go", "a\r\nb\n", false}, {"a.sh", "a\r\nb\r\n", false}} {
		if same := Regular(c.name, []byte("a\nb\n"), false) == Regular(c.name, []byte(c.other), false); same != c.same {
			t.Errorf("%s, %q: same is %v", c.name, c.other, same)
		}
	}
}

func TestExplicitZeroesCount(t *testing.T) {
	digest := func(f scenarios.Fault) string {
		return New(scenarios.Project{}, []scenarios.Scenario{{Name: "a", Fault: &f}}, nil, nil).Digest()
	}
	for _, f := range []scenarios.Fault{{Grace: new(scenarios.Duration(0))}, {Env: map[string]string{"A": ""}}, {Headroom: []scenarios.Bytes{0}}} {
		if digest(f) == digest(scenarios.Fault{}) {
			t.Errorf("%+v has the digest of nothing", f)
		}
	}
}

func TestAWitnessesGateKeepsItsTerms(t *testing.T) {
	gated := func(gate scenarios.Gate) Contract {
		return New(scenarios.Project{}, []scenarios.Scenario{{Name: "a", Gate: &gate}}, nil, nil)
	}
	if before, now := gated(scenarios.Gate{Witness: "w", Call: 1}), gated(scenarios.Gate{Witness: "w", Call: 1, At: scenarios.AtResponse}); before.Digest() != now.Digest() {
		t.Errorf("the default moment counts: %v", Diff(before.Terms, now))
	}
}
