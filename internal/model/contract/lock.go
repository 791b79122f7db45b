package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// LockFile is the name of the lock, beside the project file.
const LockFile = "shakedown.lock"

// Limits on a lock.
const (
	MaxLockSize = 32 << 20
	MaxSerial   = 1_000_000_000
)

const lockVersion = 1

// A Lock records one review. Its file is this as JSON, followed by an SSH signature of that text.
type Lock struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	// Serial rises with each review, so that an old lock can be told from the newest.
	Serial int    `json:"serial"`
	Digest string `json:"digest"`
	// Terms let a later run or review say what differs.
	Terms Terms `json:"terms"`
	// Signer is whoever signed it, trusted or not.
	Signer ssh.PublicKey `json:"-"`
}

// Body is the text that a reviewer signs.
func (c Contract) Body(serial int) ([]byte, error) {
	if serial < 1 || serial > MaxSerial {
		return nil, fmt.Errorf("the serial %d is not between 1 and %d", serial, MaxSerial)
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(Lock{Version: lockVersion, Project: c.Project, Serial: serial, Digest: c.Digest(), Terms: c.Terms}); err != nil {
		return nil, fmt.Errorf("encode the lock: %w", err)
	}
	return body.Bytes(), nil
}

// ParseLock reads a lock and checks its signature. Its errors quote nothing from the file.
func ParseLock(raw []byte) (Lock, error) {
	text, problems := strictyaml.Text(LockFile, raw)
	if problems != nil {
		return Lock{}, errors.New(problems[0].Message)
	}
	end := bytes.Index(text, []byte("\n-----BEGIN "+armorType)) + 1
	if end == 0 {
		end = len(text)
	}
	var lock Lock
	err := json.Unmarshal(text[:end], &lock)
	switch {
	case lock.Version > lockVersion:
		return Lock{}, fmt.Errorf("version %d: its version is newer than this program reads; upgrade shakedown", lock.Version)
	case err != nil || lock.Version < 1 || lock.Serial < 1 || lock.Serial > MaxSerial:
		return Lock{}, errors.New("it is not a lock that `shakedown review` wrote")
	case end == len(text):
		return Lock{}, errors.New("it is not signed")
	}
	if lock.Signer, err = verify(text[:end], text[end:]); err != nil {
		return Lock{}, err
	}
	return lock, nil
}
