package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// LockFile is the name of the lock, beside the project file.
const LockFile = "shakedown.lock"

// Limits on a lock.
const (
	MaxLockSize = 32 << 20
	MaxSerial   = 1_000_000_000
)

// lockVersion 2 added what each container runs, the files that shadow protected ones, and the tests.
const lockVersion = 2

// A Lock records one review. Its file is this as JSON, followed by an SSH signature of that text.
type Lock struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	// Serial rises with each review, so that an old lock can be told from the newest.
	Serial int    `json:"serial"`
	Digest string `json:"digest"`
	// Terms let a later run or review say what differs.
	Terms Terms `json:"terms"`
	// Tests names those in the source at the review. They are no part of the contract, but one that goes is reported.
	Tests []string `json:"tests,omitempty"`
	// Signer is whoever signed it, trusted or not.
	Signer ssh.PublicKey `json:"-"`
}

// IsCurrent reports whether the lock covers all that a new one would.
func (l Lock) IsCurrent() bool { return l.Version == lockVersion }

// Body is the text that a reviewer signs.
func (c Contract) Body(serial int, tests ...string) ([]byte, error) {
	if serial < 1 || serial > MaxSerial {
		return nil, fmt.Errorf("the serial %d is not between 1 and %d", serial, MaxSerial)
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(Lock{Version: lockVersion, Project: c.Project, Serial: serial, Digest: c.Digest(), Terms: c.Terms, Tests: tests}); err != nil {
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
	end := bytes.Index(text, []byte("\n-----BEGIN "+sshsig.PEMType)) + 1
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

// A Reviewer may sign contracts.
type Reviewer struct {
	Name string `json:"name"`
	// Key is a line as in authorized_keys.
	Key string `json:"key"`
	// Projects limits the trust. Empty means all.
	Projects []string `json:"projects,omitempty"`
}

// Trusted finds the reviewer who may sign for the project with this key.
func Trusted(reviewers []Reviewer, signer ssh.PublicKey, project string) (Reviewer, bool) {
	for _, reviewer := range reviewers {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(reviewer.Key))
		if err == nil && bytes.Equal(key.Marshal(), signer.Marshal()) && (len(reviewer.Projects) == 0 || slices.Contains(reviewer.Projects, project)) {
			return reviewer, true
		}
	}
	return Reviewer{}, false
}

// NewestSerial finds the latest review of a project among some locks. One that no trusted reviewer signed does not count.
func NewestSerial(locks [][]byte, reviewers []Reviewer, project string) (newest int) {
	for _, raw := range locks {
		if lock, err := ParseLock(raw); err == nil && lock.Project == project {
			if _, trusted := Trusted(reviewers, lock.Signer, project); trusted {
				newest = max(newest, lock.Serial)
			}
		}
	}
	return newest
}

// A Review says who signed the contract.
type Review struct {
	Reviewer    string
	Fingerprint string
	Serial      int
}

// Check returns the review that covers the contract, or the reasons to refuse it. raw is the lock file, and empty if
// there is none.
func Check(raw []byte, c Contract, reviewers []Reviewer, minSerial int) (Review, verdict.Findings) {
	unreviewed := func(format string, args ...any) (Review, verdict.Findings) {
		return Review{}, verdict.Findings{verdict.Found(verdict.ContractUnreviewed, format, args...)}
	}
	if len(raw) == 0 {
		return unreviewed("there is no %s", LockFile)
	}
	lock, err := ParseLock(raw)
	if err != nil {
		return unreviewed("%s does not count: %v", LockFile, err)
	}
	fingerprint := ssh.FingerprintSHA256(lock.Signer)
	reviewer, trusted := Trusted(reviewers, lock.Signer, lock.Project)
	switch {
	case !trusted:
		return unreviewed("%s is signed with the key %s, which the operator's settings do not trust for this project", LockFile, fingerprint)
	case lock.Project != c.Project:
		return unreviewed("%s belongs to the project %s, and this is %s", LockFile, lock.Project, c.Project)
	}
	var findings verdict.Findings
	if lock.Serial < minSerial {
		findings = append(findings, verdict.Finding{
			Code: verdict.LockOutdated, Check: LockFile,
			Want: fmt.Sprintf("serial %d or later", minSerial), Got: fmt.Sprintf("serial %d", lock.Serial),
		})
	}
	if lock.Digest != c.Digest() {
		findings = append(findings, Changed(lock.Terms, c)...)
	}
	if findings != nil {
		return Review{}, findings
	}
	return Review{Reviewer: reviewer.Name, Fingerprint: fingerprint, Serial: lock.Serial}, nil
}

// Changed explains a digest that differs. It names keys and never their values, which may be URLs, headers,
// commands or env values.
func Changed(reviewed Terms, c Contract) verdict.Findings {
	const named = 20
	changes := Diff(reviewed, c)
	if len(changes) == 0 {
		return verdict.Findings{verdict.Found(verdict.ContractChanged, "the contract's digest is not the reviewed one")}
	}
	var findings verdict.Findings
	for _, change := range changes[:min(len(changes), named)] {
		finding := verdict.Found(verdict.ContractChanged, "%s since the review", change.Verb)
		finding.Check = fmt.Sprintf("%.200s", change.Key)
		if egress := key(ofProject, "egress"); strings.HasPrefix(change.Key, egress) {
			finding.Check = egress // the rest of the key is a host
		}
		if change.Effect == Weaker {
			finding.Detail += ", and weaker"
		}
		findings = append(findings, finding)
	}
	if more := len(changes) - named; more > 0 {
		findings = append(findings, verdict.Found(verdict.ContractChanged, "%d more changes; `shakedown review` lists them all", more))
	}
	return findings
}
