package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/search"
	"github.com/shakedown/shakedown/internal/model/traffic"
)

// A Run is the directory of one attempt at one commit. Its subdirectory "work" goes with the run's
// environment, and the rest stays.
type Run struct {
	Claim
	Store *Store
	dir   string
}

// Path names a file in the run's directory, or with no elements the directory itself.
func (r *Run) Path(elem ...string) string { return filepath.Join(r.dir, filepath.Join(elem...)) }

// A Checkout is what the checkout stage learnt about the commit.
type Checkout struct {
	// SharesHosts is true if experiments reach the same outside hosts. Then no more than --parallel may overlap.
	SharesHosts bool              `json:"shares_hosts,omitempty"`
	Commit      git.Commit        `json:"commit"`
	Contract    evidence.Contract `json:"contract"`
	Rules       []evidence.Rules  `json:"rules"`
	// Search is nil unless the run has one.
	Search *search.Options `json:"search,omitempty"`
	// Streaks holds those of the scenarios that must pass more than once.
	Streaks map[string]evidence.Streak `json:"streaks,omitempty"`
	Loop    *evidence.Loop             `json:"loop,omitempty"`
	// Limits are the time limits in the contract.
	Limits api.Limits `json:"limits,omitzero"`
}

// Checkout is saved once the commit's contract has been read, even if it is then refused.
func (r *Run) Checkout() File[Checkout] { return File[Checkout](r.Path("checkout.json")) }

// A Site names a cluster.
type Site struct {
	Provider string `json:"provider"`
	Name     string `json:"name"`
	// Warm marks the cluster that outlives its runs.
	Warm bool `json:"warm,omitempty"`
}

// WarmFile exists from `shakedown up` until `shakedown down`.
func (s *Store) WarmFile() File[Site] { return File[Site](s.Home.Path("warm.json")) }

// Warm returns the cluster that is kept between runs, if there is one.
func (s *Store) Warm() (Site, bool, error) { return s.WarmFile().Load() }

// A Cluster describes the cluster that a run uses.
type Cluster struct {
	Site       Site                `json:"site"`
	Kubeconfig string              `json:"kubeconfig,omitempty"`
	Identity   evidence.Cluster    `json:"cluster,omitzero"`
	Egress     []manifest.Endpoint `json:"egress,omitempty"`
	CNI        network.CNI         `json:"cni,omitzero"`
}

// Cluster is saved with its Site before the cluster exists, so that teardown finds a half-made one.
func (r *Run) Cluster() File[Cluster] { return File[Cluster](r.Path("cluster.json")) }

// Record is what an experiment has observed. It loads as nil if the experiment never began.
func (r *Run) Record(id api.ExperimentID) File[*evidence.Record] {
	return File[*evidence.Record](r.Path("work", "records", id.Name()+".json"))
}

// Traffic is the record of what an experiment's pods said to each other. It stays on this machine.
func (r *Run) Traffic(name string) File[traffic.Record] {
	return File[traffic.Record](r.Path("traffic", name+".json"))
}

// Traced names the experiments that have a traffic record.
func (r *Run) Traced() (names []string, _ error) {
	files, err := list(r.Path("traffic"))
	for _, file := range files {
		if name, is := strings.CutSuffix(file, ".json"); is {
			names = append(names, name)
		}
	}
	return names, err
}

// HashKey is the file with the key under which the run's evidence hashes the application's strings.
func (r *Run) HashKey() string { return r.Path("work", "hash.key") }

// AdmitAssistant lets the worker with a key fetch the run's images and hand in its trials, until the run is finished.
func (r *Run) AdmitAssistant(key string) error {
	if err := CheckID(key); err != nil {
		return err
	}
	return disk.Write(r.Path("work", "assistants", key), nil)
}

// Assistants lists the keys that were admitted.
func (r *Run) Assistants() ([]string, error) { return list(r.Path("work", "assistants")) }

// FoundPath names the file of a scenario that a search wrote, below a run's directory or that of its reports.
func FoundPath(name string) string { return filepath.Join("scenarios", name+".yaml") }

// Found reads the scenarios that the run's search wrote, by name.
func (r *Run) Found() (map[string][]byte, error) {
	files, err := list(r.Path("scenarios"))
	found := map[string][]byte{}
	for _, file := range files {
		if name, is := strings.CutSuffix(file, ".yaml"); is && err == nil {
			found[name], err = os.ReadFile(r.Path(FoundPath(name)))
		}
	}
	return found, err
}

// SaveFound makes those the only ones. A finding's scenario changes as it is shrunk.
func (r *Run) SaveFound(texts map[string][]byte) error {
	old, err := r.Found()
	errs := []error{err}
	for name, text := range texts {
		if !bytes.Equal(old[name], text) {
			errs = append(errs, disk.Write(r.Path(FoundPath(name)), text))
		}
		delete(old, name)
	}
	for name := range old {
		errs = append(errs, os.Remove(r.Path(FoundPath(name))))
	}
	return errors.Join(errs...)
}

// JournalPath names the journal of an experiment's fault.
func (r *Run) JournalPath(id api.ExperimentID) string {
	return r.Path("journals", r.Run+"."+id.Name()+".json")
}

// Journalled lists the faults that have a journal.
func (r *Run) Journalled() (ids []api.FaultID, err error) {
	files, err := list(r.Path("journals"))
	for _, file := range files {
		if name, isJournal := strings.CutSuffix(strings.TrimPrefix(file, r.Run+"."), ".json"); isJournal {
			name, fault, _ := strings.Cut(name, api.FaultSeparator)
			ids = append(ids, api.FaultID{ExperimentID: api.ExperimentNamed(r.Run, name), Fault: fault})
		}
	}
	return ids, err
}

// Finish records that the run's environment is gone, and removes its working files.
func (r *Run) Finish() error {
	if err := os.RemoveAll(r.Path("work")); err != nil {
		return err
	}
	return os.RemoveAll(r.Store.UnfinishedMark(r.Run))
}

// EvidenceFile is the name of the signed evidence.
const EvidenceFile = "evidence.dsse.json"

// Signed is a run's evidence, and the key that verifies it.
type Signed struct {
	Envelope, PublicKey []byte
	// Found holds the scenarios that its search wrote. The evidence has their digests.
	Found map[string][]byte
}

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
	if signed.Found, err = r.Found(); err != nil {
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
