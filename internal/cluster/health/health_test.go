package health

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/evidence"
)

// A spell is a time, counted from the test's start, in which the part does not work.
type spell struct{ from, to time.Duration }

// failing is a part that either hangs or refuses during its spells. Time is virtual in these tests.
func failing(hangs bool, spells ...spell) Part {
	start := time.Now()
	return Part{Name: "it", Interval: time.Second, Threshold: 3 * time.Second, Check: func(ctx context.Context) error {
		for _, s := range spells {
			if now := time.Since(start); now >= s.from && now < s.to && hangs {
				return sleep.For(ctx, s.to-now)
			} else if now >= s.from && now < s.to {
				return errors.New("connection refused")
			}
		}
		return nil
	}}
}

func TestOutages(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	for _, tt := range []struct {
		name   string
		spells []spell
		origin time.Duration
		want   []evidence.Outage
	}{
		{name: "a healthy part"},
		{name: "a hiccup is no outage", spells: []spell{{4500 * ms, 7 * s}}},
		{name: "hiccups do not add up", spells: []spell{{1500 * ms, 4 * s}, {5500 * ms, 8 * s}}},
		{name: "an outage that ended", spells: []spell{{4500 * ms, 11 * s}}, want: []evidence.Outage{{Part: "it", From: 4000, To: 11000}}},
		{name: "one before the origin", spells: []spell{{4500 * ms, 11 * s}}, origin: 12 * s},
		{name: "one across the origin", spells: []spell{{4500 * ms, 11 * s}}, origin: 9 * s, want: []evidence.Outage{{Part: "it", To: 2000}}},
		{name: "one that goes on", spells: []spell{{4500 * ms, time.Hour}}, want: []evidence.Outage{{Part: "it", From: 4000, To: 20500, Ongoing: true}}},
		{name: "one that has only just begun", spells: []spell{{20400 * ms, time.Hour}}, want: []evidence.Outage{{Part: "it", From: 19500, To: 23500, Ongoing: true}}},
		{name: "a hiccup just now", spells: []spell{{20400 * ms, 22 * s}}},
	} {
		for _, hangs := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				origin, m := time.Now().Add(tt.origin), NewMonitor(failing(hangs, tt.spells...))
				defer m.Watch()()
				time.Sleep(20500 * ms)
				if diff := cmp.Diff(tt.want, m.Outages(t.Context(), origin)); diff != "" {
					t.Errorf("%s, hangs %t (-want +got):\n%s", tt.name, hangs, diff)
				}
			})
		}
	}
}

func TestWatchersShareOneStreamOfQuestions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		m := NewMonitor(Part{Interval: time.Second, Threshold: time.Second, Check: func(context.Context) error { asked.Add(1); return nil }})
		first, second := m.Watch(), m.Watch()
		time.Sleep(4500 * time.Millisecond)
		first()
		first()
		time.Sleep(5 * time.Second)
		second()
		time.Sleep(time.Minute)
		if got := asked.Load(); got != 10 {
			t.Errorf("want 10 questions in the 10 seconds that anyone watched, got %d", got)
		}
	})
}

func TestManyOutagesAreJoinedAndNoneIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var spells []spell
		for i := range time.Duration(100) {
			spells = append(spells, spell{(10*i + 1) * time.Second, (10*i + 6) * time.Second})
		}
		origin, m := time.Now(), NewMonitor(failing(true, spells...))
		release := m.Watch()
		time.Sleep(1000 * time.Second)
		release()
		got := m.Outages(t.Context(), origin)
		if len(got) != maxOutages || got[0].From != 0 || got[len(got)-1].To != 996_000 {
			t.Errorf("want %d outages from the first second to the last, got %v", maxOutages, got)
		}
	})
}
