package doctor

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/inotify"
)

func TestInotifyInstances(t *testing.T) {
	for budget, want := range map[inotify.Budget]State{
		{Limit: 128, Free: 5}: Problem, {Limit: 128, Free: 96}: Warning, {Limit: 1280, Free: 1248}: OK,
	} {
		got := instances(budget, 16)
		if got.State != want || strings.Contains(got.Remedy, "sysctl fs.inotify.max_user_instances=1024") == (want == OK) {
			t.Errorf("%+v: want %s, got %+v", budget, want, got)
		}
	}
}
