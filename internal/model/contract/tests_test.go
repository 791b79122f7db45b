package contract

import (
	"slices"
	"testing"
)

func TestATestMayMoveButNotVanish(t *testing.T) {
	reviewed := slices.Concat(
		TestsIn("a/a_test.go", []byte("func TestPrice(t *testing.T) {}\r\nfunc TestTax(t *testing.T) {}\r\n")),
		TestsIn("b/b_test.go", []byte("func TestTax(t *testing.T) {}\n")),
		TestsIn("test_order.py", []byte("class T:\n    async def test_order(self): ...\n")))
	now := TestsIn("c/c_test.go", []byte("func TestTax(t *testing.T) {}\nfunc TestPrice(t *testing.T) {}\n// func TestTax(t *testing.T) {}\n"))
	if got := Vanished(reviewed, now); !slices.Equal(got, []string{"TestTax", "test_order"}) {
		t.Errorf("got %q", got)
	}
}
