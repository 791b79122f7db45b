package store

import (
	"os"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
)

// EvidenceFile is the name of the signed evidence.
const EvidenceFile = "evidence.dsse.json"

// Signed is a run's evidence, and the key that verifies it.
type Signed struct{ Envelope, PublicKey []byte }

// Open verifies the signature. The run that it returns qualifies only if `verify` would accept it.
func (s Signed) Open() (evidence.Run, error) {
	key, err := evidence.ParsePublicKey(s.PublicKey)
	if err != nil {
		return evidence.Run{}, err
	}
	run, err := evidence.Open(s.Envelope, key)
	return judge.Reverified(run), err
}

// Evidence reads the signed evidence. The error is fs.ErrNotExist if the run has none.
func (r *Run) Evidence() (signed Signed, err error) {
	if signed.Envelope, err = os.ReadFile(r.Path(EvidenceFile)); err != nil {
		return signed, err
	}
	signed.PublicKey, err = os.ReadFile(r.Store.Home.Path("keys", "signer.pub"))
	return signed, err
}

// Outcome returns a run's verified evidence, or an empty, inconclusive run if this machine has none.
func (s *Store) Outcome(id string) evidence.Run {
	if r, err := s.Lookup(id); err == nil {
		if signed, err := r.Evidence(); err == nil {
			if run, err := signed.Open(); err == nil {
				return run
			}
		}
	}
	return evidence.Run{ID: id}
}
