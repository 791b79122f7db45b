// Package store keeps an installation's runs on disk: their claims, stage results, logs, attempts and
// evidence. It never talks to a cluster, so any command can use it.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/host/home"
)

// A Store holds the runs of one installation.
type Store struct {
	Home home.Home
	// ID identifies the installation.
	ID string
	// FleetFailures lists the runs that failed on any machine. It is nil for a machine that is not shared.
	FleetFailures func(context.Context) ([]api.Failure, error)
}

// LoopStore is the repository that holds a fix loop's commits.
func (s *Store) LoopStore(loop string) string {
	return s.Home.Path("loops", filepath.Base(loop), "store.git")
}

// DeliveredMark is a file that exists once a loop has ended, and its store holds no commit that is nowhere else.
func (s *Store) DeliveredMark(loop string) string {
	return s.Home.Path("loops", filepath.Base(loop), "delivered")
}

// Drafts is the repository that holds the working trees of drafts.
func Drafts(h home.Home) string { return h.Path("drafts.git") }

// Open gives the installation an ID if it has none yet.
func Open(h home.Home) (*Store, error) {
	id, err := h.ID()
	if err != nil {
		return nil, fmt.Errorf("open %s: %w; set %s to a directory that you can write", h.Dir, err, home.Variable)
	}
	return &Store{Home: h, ID: id}, nil
}

// A Claim records that this machine has taken a run.
type Claim struct {
	Run        string      `json:"run"`
	WorkflowID string      `json:"workflow_id"`
	Execution  string      `json:"execution"`
	Request    api.Request `json:"request"`
	Started    time.Time   `json:"started"`
	// Invitation is set where the run is another worker's, and this one only assists its search.
	Invitation *api.Invitation `json:"invitation,omitempty"`
}

const claimFile = "claim.json"

// Claim takes a run. It stays unfinished until its environment is known to be gone.
func (s *Store) Claim(claim Claim) error {
	if err := CheckID(claim.Run); err != nil {
		return err
	}
	if err := s.claim(claim.Run).Save(claim); err != nil {
		return err
	}
	return disk.Write(s.UnfinishedMark(claim.Run), nil)
}

// UnfinishedMark is a file that exists until nothing is left of a run's environment.
func (s *Store) UnfinishedMark(run string) string { return s.Home.Path("unfinished", run) }

func (s *Store) claim(run string) File[Claim] {
	return File[Claim](s.Home.Path("runs", run, claimFile))
}

// Unfinished lists the runs that are in progress or left something behind, newest first.
func (s *Store) Unfinished() ([]Claim, error) { return s.claims("unfinished") }

// Finished reports whether nothing is left of a run's environment.
func (s *Store) Finished(run string) bool {
	_, err := os.Stat(s.UnfinishedMark(run))
	return errors.Is(err, fs.ErrNotExist)
}

// Runs lists every run that this machine has taken, newest first.
func (s *Store) Runs() ([]Claim, error) { return s.claims("runs") }

func (s *Store) claims(dir string) ([]Claim, error) {
	runs, err := list(s.Home.Path(dir))
	if err != nil {
		return nil, err
	}
	var claims []Claim
	for _, run := range runs {
		claim, found, err := s.claim(run).Load()
		if err != nil {
			return nil, err
		} else if found {
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b Claim) int { return b.Started.Compare(a.Started) })
	return claims, nil
}

// ErrNoSuchRun means that this machine never took the run.
var ErrNoSuchRun = errors.New("this machine has no such run; `shakedown status` lists them")

// Lookup opens a run, finished or not.
func (s *Store) Lookup(id string) (*Run, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	claim, found, err := s.claim(id).Load()
	if err != nil {
		return nil, err
	} else if !found {
		return nil, fmt.Errorf("%s: %w", id, ErrNoSuchRun)
	}
	return &Run{Claim: claim, Store: s, dir: s.Home.Path("runs", id)}, nil
}

// CheckID refuses an ID that is not a plain file name.
func CheckID(id string) error {
	if !filepath.IsLocal(id) || strings.ContainsAny(id, `/\`) || strings.HasPrefix(id, ".") {
		return fmt.Errorf("%q: %w", id, ErrNoSuchRun)
	}
	return nil
}

// IsRunDir reports whether dir is a run's directory, in any installation.
func IsRunDir(dir string) bool {
	claim, _, _ := disk.Load[Claim](filepath.Join(dir, claimFile))
	return claim.Run != ""
}

// A File is the path of a saved T.
type File[T any] string

// Load returns the zero value and false if nothing has been saved.
func (f File[T]) Load() (value T, found bool, err error) { return disk.Load[T](string(f)) }

// Require loads a value that an earlier stage must have saved.
func (f File[T]) Require() (T, error) {
	value, found, err := f.Load()
	if err == nil && !found {
		err = fmt.Errorf("%s is missing", f)
	}
	return value, err
}

// Save replaces the value atomically.
func (f File[T]) Save(value T) error { return disk.Save(string(f), value) }

// Once returns the saved value, or else does the work and saves its result. An error is not saved. The
// lock makes a retry wait for an attempt that Temporal has given up on but that is still running.
func (f File[T]) Once(work func() (T, error)) (value T, err error) {
	unlock, err := filelock.Lock(string(f) + ".lock")
	if err != nil {
		return value, err
	}
	defer unlock()
	value, done, err := f.Load()
	if done || err != nil {
		return value, err
	}
	if value, err = work(); err != nil {
		return value, err
	}
	return value, f.Save(value)
}

// list names the entries of a directory, which need not exist.
func list(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
