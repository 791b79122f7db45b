// Package home is one installation's state: settings, keys and runs. None of it is ever in a candidate's repository.
package home

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/evidence"
)

// Variable names the directory. The default is in the XDG state directory.
const Variable = "SHAKEDOWN_HOME"

// A Home is an installation's directory.
type Home struct{ Dir string }

// Find locates the home directory without creating it.
func Find() (Home, error) {
	dir := os.Getenv(Variable)
	if state := os.Getenv("XDG_STATE_HOME"); dir == "" && state != "" {
		dir = filepath.Join(state, "shakedown")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return Home{}, fmt.Errorf("find a place for state: %w; set %s", err, Variable)
		}
		dir = filepath.Join(user, ".local", "state", "shakedown")
	}
	dir, err := filepath.Abs(dir)
	return Home{Dir: dir}, err
}

// Path names a file in the home.
func (h Home) Path(elem ...string) string {
	return filepath.Join(append([]string{h.Dir}, elem...)...)
}

// ID returns this installation's random identifier, which labels what it owns and names its task queue.
func (h Home) ID() (string, error) {
	id, err := disk.Once(h.Path("id"), randomHex(6))
	return string(id), err
}

// Serial is the newest lock serial that this installation has accepted for a project, or for one of its branches.
func (h Home) Serial(project string) (int, error) {
	serial, _, err := disk.Load[int](h.serialPath(project))
	return serial, err
}

// OfBranch names a branch of a project, for its serial.
func OfBranch(project, branch string) string {
	return fmt.Sprintf("%s@%.8x", project, sha256.Sum256([]byte(branch)))
}

// RaiseSerial remembers an accepted lock.
func (h Home) RaiseSerial(project string, serial int) error {
	unlock, err := filelock.Lock(h.Path("serials", ".lock"))
	if err != nil {
		return err
	}
	defer unlock()
	if known, err := h.Serial(project); err != nil || known >= serial {
		return err
	}
	return disk.Save(h.serialPath(project), serial)
}

func (h Home) serialPath(project string) string { return h.Path("serials", project+".json") }

func randomHex(bytes int) func() ([]byte, error) {
	return func() ([]byte, error) {
		random := make([]byte, bytes)
		_, err := rand.Read(random)
		return []byte(hex.EncodeToString(random)), err
	}
}

// SigningKey signs this installation's evidence. It is made on first use.
func (h Home) SigningKey() (*ecdsa.PrivateKey, error) {
	path := h.Path("keys", "signer.key")
	text, err := disk.Once(path, evidence.NewKey)
	if err != nil {
		return nil, err
	}
	key, err := evidence.ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	_, err = disk.Once(h.Path("keys", "signer.pub"), func() ([]byte, error) { return evidence.EncodePublicKey(&key.PublicKey) })
	return key, err
}

// JournalKey returns the key that authenticates this installation's journals.
func (h Home) JournalKey() ([]byte, error) { return Key(h.Path("keys", "journal.key")) }

// Key reads a random key, which is made on first use.
func Key(path string) ([]byte, error) { return disk.Once(path, randomHex(32)) }
