package evidence

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// PredicateType is what to give cosign as --type.
const PredicateType = "https://github.com/shakedown/shakedown/evidence/v1"

const statementType = "https://in-toto.io/Statement/v1"

// statement is in-toto's, with a typed predicate. The library's type holds a protobuf Struct, which
// would round large integers in the observations.
type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     Run       `json:"predicate"`
}

type subject struct {
	Name   string `json:"name"`
	Digest digest `json:"digest"`
}

type digest struct {
	GitCommit string `json:"gitCommit,omitempty"`
	SHA256    string `json:"sha256"`
}

func statementOf(run Run) statement {
	// cosign matches subjects only by SHA-256, so the commit's subject also carries the SHA-256 of its ID.
	sum := sha256.Sum256([]byte(run.Commit))
	subjects := []subject{{Name: run.Project, Digest: digest{GitCommit: run.Commit, SHA256: hex.EncodeToString(sum[:])}}}
	for _, image := range run.Images {
		subjects = append(subjects, subject{Name: image.Repository, Digest: digest{SHA256: strings.TrimPrefix(image.Digest, "sha256:")}})
	}
	return statement{Type: statementType, Subject: subjects, PredicateType: PredicateType, Predicate: run}
}
