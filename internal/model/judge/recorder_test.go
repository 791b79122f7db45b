package judge

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// The property tests try the same records every time, unless -rapid.seed asks for others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// mishap is a healthy script with some samples put in, most of them wrong in one way or another.
func mishap(t *rapid.T) string {
	words := strings.Fields(settled + "outputs=3*11 ended")
	odd := []string{"outputs=-1 outputs=2", "status=failed status=running", "calls=4 calls=3", "outputs=? outputs=2", "duplicates=1", "side.unready=1", "~outputs=-1", "other=1", "gap outputs=2"}
	for range rapid.IntRange(1, 3).Draw(t, "mishaps") {
		words = slices.Insert(words, rapid.IntRange(4, len(words)-1).Draw(t, "where"), rapid.SampledFrom(odd).Draw(t, "what"))
	}
	return strings.Join(words, " ")
}

func strictRules(t *testing.T) evidence.Rules {
	rules := jobRules(t)
	all(quiet, always("outputs >= 0"))(&rules, nil)
	return rules
}

// without removes observations as cleanly as can be: those that remain show the same fields as before.
func without(record evidence.Record, removed func(i int) bool, stall bool) evidence.Record {
	var was, is evidence.State
	var kept []evidence.Observation
	var gap evidence.Millis
	for i, o := range record.Observations {
		var fields field.Set
		if was, fields = was.Apply(o); removed(i) {
			if stall {
				gap, record.Samples = gap+2000, record.Samples-o.Samples
			}
			continue
		}
		next := is.Diff(fields, o.Partial)
		next.Phase, next.From, next.To, next.Samples, next.Gap, gap = o.Phase, o.From, o.To, o.Samples, max(o.Gap, gap), 0
		is, _ = is.Apply(next)
		kept = append(kept, next)
	}
	record.Observations = kept
	return record
}

func TestRemovingObservationsNeverMakesAPass(t *testing.T) {
	// A stall is a removal that the record admits to. The last observation is the one that shows it.
	for _, stall := range []bool{false, true} {
		rapid.Check(t, func(t2 *rapid.T) {
			record := *play(mishap(t2))
			n := len(record.Observations)
			removed := rapid.SliceOfN(rapid.IntRange(0, n-1), 1, 4).Draw(t2, "removed")
			less := without(record, func(i int) bool { return slices.Contains(removed, i) && (!stall || i < n-1) }, stall)
			was, is := Experiment(strictRules(t), record), Experiment(strictRules(t), less)
			if was.Verdict != verdict.Passed && is.Verdict == verdict.Passed {
				t2.Fatalf("%v became a pass", was.Findings)
			}
		})
	}
}

// A job records a sample every 250 ms, through a recorder that knows the rules.
type job struct {
	record   evidence.Record
	recorder *Recorder
	now      evidence.Millis
}

func (j *job) marks(words string) {
	for word := range strings.FieldsSeq(words) {
		mark(&j.record, word, j.now)
	}
}

func (j *job) sample(fields field.Set, partial bool) bool {
	j.now += 250
	return j.recorder.Observe(&j.record, Sample{Fields: fields, At: j.now, Partial: partial})
}

// runJob takes a job through so many samples. At each, step may change its fields, and says whether it is partial.
func runJob(rules, recording evidence.Rules, samples int, step func(i int, fields field.Set) bool) (evidence.Record, bool) {
	j := job{recorder: NewRecorder(recording, evidence.Record{})}
	j.marks("begun step:1 step_ended:1")
	fits := true
	for i := range samples + rules.Converge.Observations {
		n := min(i, samples-1)
		fields := changed(nil, fmt.Sprintf("status=running,outputs=%d,calls=%d,restarts=0,starting=false,a=%d,b=%d", n*3/samples, n*3/samples, n, n%7))
		switch i {
		case 1:
			j.marks("injecting applied activated")
		case samples / 2:
			j.marks("restoring restored converging")
		}
		if i >= samples {
			fields = changed(fields, "status=done,outputs=3,calls=3")
		}
		partial := step(n, fields) && i < samples
		fits = j.sample(fields, partial) && fits
	}
	j.marks("ended")
	return j.record, fits
}

func longRules(t *testing.T, condition string) evidence.Rules {
	rules := jobRules(t)
	all(noWait, always(condition))(&rules, nil)
	rules.Converge.Deadline = scenarios.Duration(time.Hour)
	return rules
}

// offline judges a record as a verifier would, from its JSON.
func offline(t *testing.T, rules evidence.Rules, record evidence.Record) (evidence.Judgement, int) {
	text, err := json.Marshal(record)
	var read evidence.Record
	if err != nil || json.Unmarshal(text, &read) != nil {
		t.Fatal("the record did not survive JSON")
	}
	return Experiment(rules, read), len(text)
}

func TestAHalfHourJobIsJudgedFromASmallRecord(t *testing.T) {
	for moment, want := range map[int]verdict.Verdict{-1: verdict.Passed, 5000: verdict.Failed} {
		rules := longRules(t, "a >= 0")
		record, fits := runJob(rules, rules, 30*60*4, func(i int, fields field.Set) bool {
			if i == moment {
				fields["a"] = field.Int(-1)
			}
			return false
		})
		if j, bytes := offline(t, rules, record); !fits || j.Verdict != want || bytes > 64<<10 {
			t.Errorf("want %s within 64 KiB, got %v in %d bytes", want, j.Findings, bytes)
		}
	}
}

func TestTenThousandIDsAreJudged(t *testing.T) {
	for lossAt, want := range map[int]verdict.Verdict{-1: verdict.Passed, 30: verdict.Failed} {
		rules := longRules(t, "before.ids.all(i, i in ids)")
		var ids []field.Value
		record, fits := runJob(rules, rules, 40, func(i int, fields field.Set) bool {
			// As in a sorted list of random IDs, new ones turn up all over.
			for len(ids) < 250*(i+1) {
				ids = slices.Insert(ids, len(ids)*7919%(len(ids)/2+1), field.String(fmt.Sprintf("#%012x", len(ids))))
			}
			if fields["ids"] = field.ListOf(ids); i == lossAt {
				fields["ids"] = field.ListOf(slices.DeleteFunc(slices.Clone(ids), field.String("#000000000007").Equal))
			}
			return false
		})
		j, bytes := offline(t, rules, record)
		if end, _ := j.Observed["ids"].Items(); !fits || j.Verdict != want || bytes > 1<<20 || len(end) != 10_000 {
			t.Errorf("want %s within 1 MiB, got %v in %d bytes, with %d IDs", want, j.Findings, bytes, len(end))
		}
	}
}

func TestThinningNeverChangesAJudgement(t *testing.T) {
	const samples = keepAllObservations + 40
	rules := longRules(t, "a >= 0")
	rules.Counters, rules.Expect["c"] = []string{"c"}, field.Expectation{Min: new(field.Int(0))}
	// With a check that flips at every sample, a recorder can leave none out.
	unthinned := longRules(t, "tick")
	left := 0
	odd := rapid.SampledFrom([]string{"a=-1", "a=?", "status=done", "status=failed", "status=?", "calls=4", "c=0", "restarts=1", "duplicates=1", "b=99"})
	rapid.Check(t, func(t2 *rapid.T) {
		mishaps := rapid.MapOfN(rapid.IntRange(keepAllObservations, samples-2), odd, 0, 3).Draw(t2, "mishaps")
		slowFrom := rapid.IntRange(keepAllObservations+20, samples+20).Draw(t2, "slow probe from")
		step := func(i int, fields field.Set) bool {
			fields["c"], fields["tick"] = field.Int(i), field.Bool(i%2 == 0)
			if mishap := mishaps[i]; mishap != "" {
				next := changed(fields, mishap)
				clear(fields)
				maps.Copy(fields, next)
			}
			return i >= slowFrom && i%5 > 0
		}
		thin, _ := runJob(rules, rules, samples, step)
		whole, _ := runJob(rules, unthinned, samples, step)
		if got, want := Experiment(rules, thin), Experiment(rules, whole); !slices.Equal(got.Findings.Codes(), want.Findings.Codes()) {
			t2.Fatalf("want %v, got %v", want.Findings, got.Findings)
		}
		left += len(whole.Observations) - len(thin.Observations)
	})
	if left == 0 {
		t.Error("nothing was left out")
	}
}

func TestTheRecordIsBounded(t *testing.T) {
	rules := longRules(t, "a % 2 == 0")
	record, fits := runJob(rules, rules, 100, func(i int, fields field.Set) bool {
		fields["text"] = field.String(fmt.Sprintf("%0100000d", i))
		return false
	})
	if bytes := size(record.Observations); fits || bytes > evidence.MaxRecordBytes+1<<10 || bytes < evidence.MaxRecordBytes/2 {
		t.Errorf("want samples refused near the bound, got %d bytes", bytes)
	}
}
