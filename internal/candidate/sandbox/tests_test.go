package sandbox

import (
	"io"
	"slices"
	"testing"
)

func TestANamedTestMustBeSeenToPass(t *testing.T) {
	scanner := &testScanner{unseen: []string{"TestPrice", "TestSkipped", "test_order", "rounds up", "adds", "TestAbsent", "todo"}}
	_, _ = io.WriteString(scanner, `--- PASS: TestPrice (0.00s)
--- SKIP: TestSkipped (0.00s)
--- PASS: TestAbsentMinded (0.00s)
e2e/order_test.py::test_order PASSED [100%]
  ✓ rounds up (3 ms)
ok 4 - todo # SKIP
test price::adds ... ok`)
	if scanner.finish(); !slices.Equal(scanner.unseen, []string{"TestSkipped", "TestAbsent", "todo"}) {
		t.Errorf("got %q", scanner.unseen)
	}
}
