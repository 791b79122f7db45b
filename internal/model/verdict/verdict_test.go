package verdict

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestNothingPassesByDefault(t *testing.T) {
	var unset Verdict
	for i, c := range []struct{ got, want Verdict }{
		{unset, Inconclusive},
		{Combine(), Inconclusive},
		{Combine(Passed, Inconclusive), Inconclusive},
		{Combine(Failed, Passed), Failed},
		{Combine(Inconclusive, Refused, Failed), Failed},
		{Findings{{Code: "from_a_later_version"}}.Verdict(), Inconclusive},
	} {
		if c.got != c.want {
			t.Errorf("case %d: want %s, got %s", i, c.want, c.got)
		}
	}
}

func TestTheManualListsEveryCode(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for code := range meanings {
		if row := fmt.Sprintf("| `%s` | %s | %s |", code, code.Verdict(), code.NextStep()); !strings.Contains(string(manual), row) {
			t.Errorf("docs/reference/commands.md lacks the row\n%s", row)
		}
	}
}
