package doctor

import "testing"

func TestRoom(t *testing.T) {
	for free, want := range map[uint64]State{0: Problem, minFree: Warning, ampleFree: OK} {
		if got := freeSpace("/cache", "SHAKEDOWN_CACHE", free); got.State != want || (got.Remedy == "") != (want == OK) {
			t.Errorf("%d bytes: want %s, got %+v", free, want, got)
		}
	}
}
