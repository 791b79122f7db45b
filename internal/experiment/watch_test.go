package experiment

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func withRules(t *testing.T, change func(*evidence.Rules), test func(*testing.T, *world, *Session)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		change(&w.config.Rules)
		test(t, w, w.open())
	})
}

func quiet(r *evidence.Rules) { r.Converge.Quiet = new(scenarios.DefaultQuiet) }

func TestARetryTimerOfAMinuteIsSeen(t *testing.T) {
	for calls, want := range map[int][]verdict.Code{3: nil, 4: {verdict.ContractViolated}} {
		withRules(t, quiet, func(t *testing.T, w *world, s *Session) {
			if p := w.play(s, "Deploy", "Converge"); !p.Quiet {
				t.Fatalf("want a quiet period, got %+v", p)
			}
			time.AfterFunc(time.Minute, func() { w.set(field.PhysicalCalls, field.Int(calls)) })
			w.play(s, "WatchQuiet", "WatchQuiet")
			w.wantCodes(s, want...)
		})
	}
}

func TestAWrongEndNeedsNoQuietPeriod(t *testing.T) {
	withRules(t, quiet, func(t *testing.T, w *world, s *Session) {
		w.set(field.PhysicalCalls, field.Int(2))
		if p := w.play(s, "Deploy", "Converge"); p.Quiet {
			t.Errorf("want none, got %+v", p)
		}
		w.wantCodes(s, verdict.ContractViolated)
	})
}

func TestAFaultIsHeldForItsTime(t *testing.T) {
	hold := func(r *evidence.Rules) { r.Fault.Hold = &evidence.HoldRules{For: scenarios.Duration(time.Minute)} }
	withRules(t, hold, func(t *testing.T, w *world, s *Session) {
		w.play(s, "Deploy", "Confirm")
		proved := time.Now()
		if p := w.play(s, "Watch", "Watch"); !p.Hold {
			t.Errorf("want it held beyond the step, got %+v", p)
		}
		if p := w.play(s, "Hold", "Hold"); p.Hold || time.Since(proved) != time.Minute || w.count("Renew") < 9 {
			t.Errorf("want a minute with the lease renewed, got %+v after %v", p, time.Since(proved))
		}
		w.play(s, "Restore", "Converge")
		w.wantCodes(s)
	})
}

func TestNothingBreaksUnseenBetweenTwoSteps(t *testing.T) {
	for healthy, want := range map[bool][]verdict.Code{true: nil, false: {verdict.ContractViolated}} {
		withRules(t, func(r *evidence.Rules) { r.Always["well"] = "healthy" }, func(_ *testing.T, w *world, s *Session) {
			w.play(s, "Deploy", "Confirm")
			w.set("healthy", field.Bool(healthy))
			time.Sleep(4500 * time.Millisecond)
			w.set("healthy", field.Bool(true))
			w.play(s, "Watch", "Converge")
			w.wantCodes(s, want...)
		})
	}
}

// A distant world's answer takes a while to arrive, and is lost if nobody waits for it.
type distant struct{ *world }

func (w distant) Observe(ctx context.Context, request SampleRequest) (field.Set, error) {
	fields, err := w.world.Observe(ctx, request)
	w.set("healthy", field.Bool(true))
	return fields, errors.Join(err, realTime{}.SleepUntil(ctx, time.Now().Add(300*time.Millisecond)))
}

func TestAnAnswerThatIsUnderWayWhenAStepBeginsIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.config.Rules.Always["well"] = "healthy"
		s, err := Open(w.config, distant{w})
		must(t, err)
		defer s.Close()
		w.play(s, "Deploy", "Confirm")
		asked := make(chan struct{})
		w.once("Observe", func() {
			w.set("healthy", field.Bool(false))
			close(asked)
		})
		<-asked
		w.play(s, "Watch", "Converge")
		w.wantCodes(s, verdict.ContractViolated)
	})
}

func TestABeforeValueIsSampledUntilItIsKnown(t *testing.T) {
	for condition, late := range map[string]time.Duration{"level >= before.level": 9 * time.Second, "!has(before.level) || level >= before.level": time.Second / 2} {
		withRules(t, func(r *evidence.Rules) { r.Always["kept"] = condition }, func(_ *testing.T, w *world, s *Session) {
			w.play(s, "Deploy", "Prepare")
			time.AfterFunc(late, func() { w.set("level", field.Int(5)) })
			w.play(s, "Inject", "Confirm")
			w.set("level", field.Int(4))
			w.play(s, "Watch", "Converge")
			w.wantCodes(s, verdict.ContractViolated)
		})
	}
}

// A sluggish world takes 2.8 seconds to read its field slow, and reports on the others meanwhile.
type sluggish struct{ *world }

func (w sluggish) Observe(ctx context.Context, request SampleRequest) (field.Set, error) {
	for range 4 {
		_ = realTime{}.SleepUntil(ctx, time.Now().Add(700*time.Millisecond))
		fields, _ := w.world.Observe(ctx, request)
		if err := request.Partial(fields); err != nil || ctx.Err() != nil {
			return nil, err
		}
	}
	fields, err := w.world.Observe(ctx, request)
	return fields.With("", field.Set{"slow": field.Bool(true)}), err
}

func TestASlowProbeIsAGapOnlyForItsOwnFields(t *testing.T) {
	for condition, want := range map[string][]verdict.Code{"healthy": nil, "slow": {verdict.ObservationGap}} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.config.Rules.Always["well"] = condition
			s, err := Open(w.config, sluggish{w})
			must(t, err)
			defer s.Close()
			w.play(s, "Deploy", "Converge")
			w.wantCodes(s, want...)
		})
	}
}

func TestAViolationSeenBesideAFindingOutranksIt(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, s *Session) {
		w.during["Observe"] = func() error { return verdict.Found(verdict.CallUnidentified, "no identity") }
		w.set(field.PhysicalCalls, field.Int(4))
		w.play(s, "Deploy", "Inject")
		w.wantCodes(s, verdict.CallUnidentified, verdict.ContractViolated)
	})
}
