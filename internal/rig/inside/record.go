package inside

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shakedown/shakedown/internal/rig"
)

const recordVersion = 1

// A record is the state of one fault in this pod. It stays after the fault ends, so that a late inject does nothing.
type record struct {
	Version int       `json:"version"`
	State   rig.State `json:"state"`
	Holder  process   `json:"holder,omitzero"`
	// Killed is set once SIGKILL is sent, since a large process takes a while to go.
	Killed bool `json:"killed,omitempty"`
	// Paused lists the processes that we stopped, which are the only ones that we wake.
	Paused []process    `json:"paused,omitempty"`
	Steps  []rig.Cgroup `json:"steps,omitempty"`

	file *os.File
}

func lockRecord(dir, id string) (*record, error) {
	name := fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(id)))
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the fault's record: %w", err)
	}
	r := &record{Version: recordVersion, file: file}
	// This locks the descriptor that it reads and writes, which package filelock does not expose.
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	if err == nil {
		err = json.NewDecoder(file).Decode(r)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		err = rig.Problemf(rig.Broken, "the fault's record cannot be read")
	case r.Version > recordVersion:
		err = rig.Problemf(rig.Invalid, "the fault's record has version %d, and this rig reads %d", r.Version, recordVersion)
	default:
		return r, nil
	}
	r.unlock()
	return nil, err
}

func (r *record) unlock() { _ = r.file.Close() }

// save makes a single write, so a kill cannot tear it. A reader stops at the end of the first value.
func (r *record) save(state rig.State) error {
	r.State = state
	text, err := json.Marshal(r)
	if err == nil {
		_, err = r.file.WriteAt(text, 0)
	}
	if err != nil {
		return fmt.Errorf("write the fault's record: %w", err)
	}
	return nil
}

// orphaned reports whether the holder died while its fault should have been in force.
func (r *record) orphaned(exited bool) bool {
	return r.State == rig.Applied && !exited && r.Holder != process{} && !r.Holder.alive()
}

// end resumes the paused processes and saves the final state. Later calls change nothing.
func (r *record) end(state rig.State) error {
	if r.State.Ended() {
		return nil
	}
	if err := signal(r.Paused, syscall.SIGCONT); err != nil {
		return err
	}
	return r.save(state)
}
