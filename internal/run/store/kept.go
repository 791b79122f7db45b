package store

import (
	"os"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
)

// Keep marks a namespace, so that teardown leaves it until a person has recovered the run.
func (r *Run) Keep(namespace string) error { return disk.Write(r.Path("kept", namespace), nil) }

// mostKept bounds the room that kept namespaces take from the run's other experiments.
const mostKept = 3

// KeepUntil marks a namespace that may be removed at some time, unless enough are marked.
func (r *Run) KeepUntil(namespace string, until time.Time) error {
	unlock, err := filelock.Lock(r.Path("stages", "kept.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	if kept, err := r.Kept(); err != nil || len(kept) >= mostKept || slices.Contains(kept, namespace) {
		return err
	}
	return disk.Write(r.Path("kept", namespace), []byte(until.Format(time.RFC3339)))
}

// Kept lists the marked namespaces.
func (r *Run) Kept() ([]string, error) { return list(r.Path("kept")) }

// Expires is when the run's environment may be removed. It is zero unless all that is kept has a time.
func (r *Run) Expires() (last time.Time) {
	kept, _ := r.Kept()
	for _, namespace := range kept {
		text, _ := os.ReadFile(r.Path("kept", namespace))
		until, err := time.Parse(time.RFC3339, string(text))
		if err != nil {
			return time.Time{}
		} else if until.After(last) {
			last = until
		}
	}
	return last
}

// KeepNothing removes all marks.
func (r *Run) KeepNothing() error { return os.RemoveAll(r.Path("kept")) }

// Expiring lists the unfinished runs whose environment is kept only for a time.
func (s *Store) Expiring() (runs []*Run) {
	claims, _ := s.Unfinished() // what cannot be read is left for `recover`
	for _, claim := range claims {
		if run, err := s.Lookup(claim.Run); err == nil && !run.Expires().IsZero() {
			runs = append(runs, run)
		}
	}
	return runs
}
