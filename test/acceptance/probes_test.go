//go:build real

package acceptance

import (
	"slices"
	"testing"

	"github.com/shakedown/shakedown/test/harness"
)

// It has the machine to itself, since a stream that the harness holds up is inconclusive.
func TestTenThousandWritesAreRemembered(t *testing.T) {
	summary := harness.Warm(t).Qualify(t, harness.Copy(t, "test/testdata/ledger"), "--draft").Exits(0).Summary()
	if control := summary.Scenarios[0].Control; control == nil || !slices.Contains(control.Violated, "stored-once") {
		t.Errorf("want the control to lose an acknowledged write, got %+v", control)
	}
}

func TestAContractLooksAtTheStoreItself(t *testing.T) {
	shared.join(t)
	repo := harness.Courier(t, "baseline").
		Edit("shakedown.yaml", "    observe:\n", `    observe:
      - sql:
          engine: postgres
          address: postgres:5432
          database: postgres
          user: courier
          password: ${secrets.database.password}
          query: SELECT count(*) AS n FROM outputs WHERE job = $1
          args: ["${id}"]
        fields: {stored: "rows[0].n"}
`).Edit("shakedown.yaml", "      completions: 1\n", "      completions: 1\n      stored: 3\n")
	harness.Warm(t).Qualify(t, repo, "--draft").Exits(0)
}
