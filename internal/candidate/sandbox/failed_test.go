package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func failedTests(output string) []string {
	var scanner testScanner
	_, _ = scanner.Write([]byte(output))
	return scanner.finish()
}

func TestFailedTests(t *testing.T) {
	for runner, tc := range map[string]struct {
		output string
		want   []string
	}{
		"go": {
			"--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.01s)\n    --- FAIL: TestB/empty_list (0.00s)\nFAIL\tpkg\t0.1s\n--- FAIL: TestB (0.01s)",
			[]string{"TestB", "TestB/empty_list"},
		},
		"go -json": {
			`{"Action":"pass","Package":"p","Test":"TestA"}` + "\n" + `{"Action":"fail","Package":"p","Test":"TestB","Elapsed":0}`,
			[]string{"TestB"},
		},
		"pytest": {
			"t/test_a.py::test_v FAILED [ 50%]\nFAILED t/test_a.py::TestX::test_y[hunter2] - assert 1 == 2\nERROR t/test_b.py\nERROR connection lost",
			[]string{"t/test_a.py::test_v", "t/test_a.py::TestX::test_y", "t/test_b.py"},
		},
		"cargo": {"test a::good ... ok\ntest a::bad ... \x1b[31mFAILED\x1b[0m\ntest result: FAILED. 1 passed", []string{"a::bad"}},
		"TAP":   {"ok 1 - good\nnot ok 2 - adds two numbers\r\nnot ok 3 - later # TODO", []string{"adds_two_numbers"}},
		"jest":  {"  ✓ good\n  ✕ slow one (5 ms)\n  ● Console\n  ● cart › adds an item", []string{"slow_one", "cart/adds_an_item"}},
		"not identifiers": {
			"--- FAIL: TestURL/https://user:pw@host.test (0s)\nnot ok 1 - <script>\nnot ok 2 - token=abc",
			[]string{"TestURL/https", "token"},
		},
		"a long name": {"--- FAIL: " + strings.Repeat("x", 5000), []string{strings.Repeat("x", maxTestName)}},
	} {
		if got := failedTests(tc.output); !slices.Equal(got, tc.want) {
			t.Errorf("%s: want %q, got %q", runner, tc.want, got)
		}
		var scanner testScanner
		for i := range len(tc.output) {
			_, _ = scanner.Write([]byte{tc.output[i]})
		}
		if got := scanner.finish(); !slices.Equal(got, tc.want) {
			t.Errorf("%s, a byte at a time: want %q, got %q", runner, tc.want, got)
		}
	}
}

func TestFailedTestsAreFew(t *testing.T) {
	var output strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&output, "--- FAIL: Test%d\n", i)
	}
	if got := failedTests(output.String()); len(got) != maxFailedTests {
		t.Errorf("got %d names", len(got))
	}
}
