package experiment

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/journal"
)

// A JournalFile is one fault's journal on disk.
type JournalFile struct {
	Path            string
	Run, Experiment string
	// Key belongs to the installation, so that another installation's journal is never acted on.
	Key []byte
}

// Read returns an empty journal where there is no file.
func (f JournalFile) Read() (journal.Journal, error) {
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return journal.Journal{Run: f.Run, Experiment: f.Experiment}, nil
	} else if err != nil {
		return journal.Journal{}, err
	}
	j, err := journal.Open(data, f.Key, f.Run, f.Experiment)
	if err != nil {
		return j, fmt.Errorf("refuse %s: %w", f.Path, err)
	}
	return j, nil
}

// advance returns once the state is safely on disk. Only the first plan is kept.
func (f JournalFile) advance(to journal.State, plan Plan, at time.Time) (journal.Journal, error) {
	crashpoint.At(f.Experiment, "before-"+string(to))
	j, err := f.write(to, plan, at)
	if err == nil {
		crashpoint.At(f.Experiment, "after-"+string(to))
	}
	return j, err
}

// write takes a file lock, which orders a late inject against its rollback in this process or another.
func (f JournalFile) write(to journal.State, plan Plan, at time.Time) (journal.Journal, error) {
	unlock, err := filelock.Lock(f.Path + ".lock")
	if err != nil {
		return journal.Journal{}, err
	}
	defer unlock()
	j, err := f.Read()
	if err != nil {
		return j, err
	}
	if j.Plan == nil {
		j.Plan = plan
	}
	if j, err = j.Advance(to, at); err != nil {
		return j, err
	}
	data, err := j.Seal(f.Key)
	if err != nil {
		return j, err
	}
	return j, disk.Write(f.Path, data)
}
