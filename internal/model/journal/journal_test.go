package journal

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var key = []byte("key")

func TestNoOrderOfRequestsBreaksTheMachine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var j Journal
		for _, to := range rapid.SliceOf(rapid.SampledFrom(States())).Draw(t, "requests") {
			restoring := j.Reached(Restoring)
			next, err := j.Advance(to, time.Time{})
			if restoring && to == Injecting && !errors.Is(err, ErrFenced) {
				t.Fatalf("a mutation was allowed after restoration began: %v", j.Transitions)
			}
			if to == Restoring && j.Reached(Prepared) && err != nil {
				t.Fatalf("restoration was refused from %s: %v", j.State(), err)
			}
			if err == nil && !next.Reached(to) || err != nil && next.State() != j.State() {
				t.Fatalf("%s to %s gave %s and %v", j.State(), to, next.State(), err)
			}
			j = next
			if !j.Legal() || j.Reached(Injecting) && !j.Reached(Revalidated) || j.Reached(Restored) && !j.Reached(Restoring) {
				t.Fatalf("illegal journal %v", j.Transitions)
			}
		}
	})
}

func sample(t testing.TB) []byte {
	j, _ := Journal{Run: "r1", Experiment: "e1", Plan: []byte(`{"replicas":2}`)}.Advance(Prepared, time.Unix(1, 0))
	data, err := j.Seal(key)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOpen(t *testing.T) {
	data := sample(t)
	if j, err := Open(data, key, "r1", "e1"); err != nil || j.State() != Prepared || string(j.Plan) != `{"replicas":2}` {
		t.Fatalf("got %+v, %v", j, err)
	}
	for _, c := range []struct {
		data      []byte
		key       string
		run, want string
	}{
		{data[:len(data)/2], "key", "r1", "torn"},
		{bytes.Replace(data, []byte(`"replicas":2`), []byte(`"replicas":9`), 1), "key", "r1", "edited"},
		{data, "other", "r1", "another installation"},
		{data, "key", "r2", "belongs to experiment e1 of run r1"},
		{bytes.Replace(data, []byte(`"version":1`), []byte(`"version":2`), 1), "key", "r1", "upgrade shakedown"},
	} {
		if _, err := Open(c.data, []byte(c.key), c.run, "e1"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if j, err := Open(data, key, "r1", "e1"); err == nil && string(j.Plan) != `{"replicas":2}` {
			t.Errorf("accepted the plan %s", j.Plan)
		}
	})
}
