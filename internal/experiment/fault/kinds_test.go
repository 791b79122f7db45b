package fault

import (
	"testing"

	"github.com/shakedown/shakedown/scenarios"
)

func TestEveryKindOfFaultIsImplemented(t *testing.T) {
	for _, name := range scenarios.FaultKinds() {
		k, implemented := kinds[name]
		if !implemented {
			t.Errorf("%s has no implementation; add it to kinds in fault.go", name)
			continue
		}
		// Only a custom fault lasts with nothing that the harness could check meanwhile.
		if _, renews := k.(lasting); renews != name.Lasts() && name != scenarios.Custom {
			t.Errorf("%s: a kind has a renew method unless its row says Instant", name)
		}
	}
	for name := range kinds {
		if name.Traits().Scope == "" {
			t.Errorf("%s has no row in scenarios/fault_kinds.go", name)
		}
	}
}
