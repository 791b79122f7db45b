package live

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
)

func TestASlowProbeDoesNotBlindTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, slowAsked := time.Now(), 0
		fast := func(context.Context) field.Set {
			return field.Set{"second": field.Int(int(time.Since(began).Seconds()))}
		}
		slow := func(context.Context) field.Set {
			slowAsked++
			time.Sleep(3500 * time.Millisecond)
			return field.Set{"up": field.Bool(true)}
		}
		var seen []string
		whole, err := askAll(t.Context(), []query{fast, slow}, time.Second, func(some field.Set) error {
			if _, known := some["up"]; known {
				t.Error("the slow probe has not answered yet")
			}
			seen = append(seen, some["second"].String())
			return nil
		})
		if err != nil || !slices.Equal(seen, []string{"0", "1", "2"}) || slowAsked != 1 || !whole.Equal(field.Set{"second": field.Int(3), "up": field.Bool(true)}) {
			t.Errorf("want the fast probe's every second and one slow answer, got %v, then %v and %v", seen, whole, err)
		}
	})
}
