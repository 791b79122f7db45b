package evidence

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/shakedown/shakedown/internal/model/field"
)

func TestChangesReplayToTheSamples(t *testing.T) {
	number := rapid.Map(rapid.IntRange(0, 60), field.Int)
	rapid.Check(t, func(t *rapid.T) {
		var written, read State
		list := rapid.SliceOfN(number, 20, 60).Draw(t, "list")
		for range rapid.IntRange(1, 20).Draw(t, "samples") {
			from := rapid.IntRange(0, len(list)).Draw(t, "from")
			to := rapid.IntRange(from, min(from+3, len(list))).Draw(t, "to")
			list = append(append(list[:from:from], rapid.SliceOfN(number, 0, 4).Draw(t, "added")...), list[to:]...)
			sample := field.Set(rapid.MapOf(rapid.SampledFrom([]string{"a", "b"}), rapid.OneOf(number, rapid.Just(field.ListOf(list)))).Draw(t, "sample"))

			o := written.Diff(sample, rapid.Bool().Draw(t, "partial"))
			written, _ = written.Apply(o)
			var stored Observation
			if text, err := json.Marshal(o); err != nil || json.Unmarshal(text, &stored) != nil {
				t.Fatalf("%+v did not survive JSON", o)
			}
			var got field.Set
			if read, got = read.Apply(stored); !got.Equal(sample) {
				t.Fatalf("want %v, got %v", sample, got)
			}
		}
	})
}

func TestALongListIsWrittenByItsChanges(t *testing.T) {
	var old, now []field.Value
	for i := range 1000 {
		if now = append(now, field.Int(i)); i%100 != 7 {
			old = append(old, field.Int(i))
		}
	}
	// It was unknown in between, which must not cost the whole list again.
	o := State{Last: field.Set{"ids": field.ListOf(old)}}.Diff(field.Set{"ids": field.ListOf(now)}, false)
	if len(o.Changed) > 0 || len(o.Edited["ids"]) != 11 {
		t.Errorf("want ten insertions between eleven copies, got %+v", o)
	}
}
