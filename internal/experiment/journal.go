package experiment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// withJournal is perform for a step of the fault. The record keeps a copy of the transitions, for the evidence.
func (f Fault) withJournal(ctx context.Context, work func(context.Context, journal.Journal) error) (api.Progress, error) {
	progress, err := f.session.perform(ctx, func(ctx context.Context) error {
		j, err := f.journal.Read()
		if err != nil {
			return err
		}
		f.change(func(r *evidence.FaultRecord) { r.Journal = j.Transitions })
		return f.own(work(ctx, j))
	})
	progress.Journal = f.session.snapshot().Fault(f.rules.ID).State()
	return progress, err
}

// own puts the fault's name on a finding.
func (f Fault) own(err error) error {
	if finding, known := verdict.AsFinding(err); known && f.rules.ID != "" {
		return judge.AboutFault(f.rules.ID, finding)
	}
	return err
}

func (f Fault) advance(to journal.State, plan Plan) error {
	// What led to the state is saved first, so that a crash cannot leave the journal ahead of its proof.
	if err := f.session.save(); err != nil {
		return err
	}
	j, err := f.journal.advance(to, plan, f.session.Time.Now())
	if err == nil {
		f.change(func(r *evidence.FaultRecord) { r.Journal = j.Transitions })
	}
	return err
}

func (f Fault) change(alter func(*evidence.FaultRecord)) {
	f.session.locked(func() { f.session.record.ChangeFault(f.rules.ID, alter) })
}

func (f Fault) mark(event evidence.Event) {
	f.session.add(evidence.Mark{Event: event, Fault: f.rules.ID})
}

func (f Fault) marked(event evidence.Event) bool {
	_, phase := f.session.snapshot().FindOf(event, f.rules.ID)
	return phase > 0
}

// A JournalFile is one fault's journal on disk.
type JournalFile struct {
	Path            string
	Run, Experiment string
	// Key belongs to the installation, so that another installation's journal is never acted on.
	Key []byte
}

// Of returns the journal of one of the experiment's several faults. For the empty ID, that is this one.
func (f JournalFile) Of(fault string) JournalFile {
	if fault != "" {
		f.Path = strings.TrimSuffix(f.Path, ".json") + api.FaultSeparator + fault + ".json"
		f.Experiment += api.FaultSeparator + fault
	}
	return f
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
