package evidence

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	strictjson "sigs.k8s.io/json"
)

const payloadType = "application/vnd.in-toto+json"

// Sign wraps the run in an in-toto statement and a DSSE envelope.
func Sign(run Run, key *ecdsa.PrivateKey) ([]byte, error) {
	payload, err := json.Marshal(statementOf(run))
	if err != nil {
		return nil, fmt.Errorf("encode the statement: %w", err)
	}
	return seal(payload, key)
}

// seal writes the envelope itself, because the library's signer and encoding/json together copy the payload five times.
func seal(payload []byte, key *ecdsa.PrivateKey) ([]byte, error) {
	digest := sha256.Sum256(dsse.PAE(payloadType, payload))
	signature, err := ecdsa.SignASN1(rand.Reader, key, digest[:])
	if err != nil {
		return nil, fmt.Errorf("sign the statement: %w", err)
	}
	head := `{"payloadType":"` + payloadType + `","payload":"`
	// The key's ID is empty because it proves nothing, and cosign rejects a bundle that has one.
	tail := `","signatures":[{"keyid":"","sig":"` + base64.StdEncoding.EncodeToString(signature) + `"}]}`
	envelope := append(make([]byte, 0, len(head)+base64.StdEncoding.EncodedLen(len(payload))+len(tail)), head...)
	return append(base64.StdEncoding.AppendEncode(envelope, payload), tail...), nil
}

// Open verifies the signature and the subjects, and returns the run as it was signed, whatever its verdict.
func Open(data []byte, key *ecdsa.PublicKey) (Run, error) {
	var envelope dsse.Envelope
	// JSON parsers disagree about duplicate keys and letter case, so another tool could display data that was not verified.
	strayKeys, err := strictjson.UnmarshalStrict(data, &envelope)
	if err != nil || envelope.PayloadType != payloadType {
		return Run{}, errors.New("this is not a DSSE envelope with an in-toto statement")
	} else if len(strayKeys) > 0 {
		return Run{}, fmt.Errorf("the envelope is not as Shakedown writes it: %.100s", strayKeys[0].Error())
	}
	envelopes, err := dsse.NewEnvelopeVerifier(verifier{key})
	if err != nil {
		return Run{}, err
	}
	_, payload, err := envelopes.VerifyAndDecode(context.Background(), &envelope)
	if err != nil {
		return Run{}, errors.New("the signature does not match: the evidence was changed, or another key signed it")
	}
	var s statement
	strayKeys, err = strictjson.UnmarshalStrict(payload, &s)
	switch {
	case s.Predicate.Version > Version:
		return Run{}, fmt.Errorf("the evidence has version %d, and this program reads up to %d; upgrade shakedown", s.Predicate.Version, Version)
	case err != nil || s.Type != statementType || s.PredicateType != PredicateType:
		return Run{}, errors.New("the statement is not Shakedown's evidence")
	case len(strayKeys) > 0:
		return Run{}, fmt.Errorf("the statement is not as this version of Shakedown writes it: %.100s", strayKeys[0].Error())
	case !slices.Equal(s.Subject, statementOf(s.Predicate).Subject):
		return Run{}, errors.New("the statement's subjects are not the commit and the images that were tested")
	}
	return s.Predicate, nil
}

type verifier struct{ key *ecdsa.PublicKey }

func (v verifier) Verify(_ context.Context, data, signature []byte) error {
	if digest := sha256.Sum256(data); !ecdsa.VerifyASN1(v.key, digest[:], signature) {
		return errors.New("bad signature")
	}
	return nil
}

func (verifier) KeyID() (string, error)     { return "", nil }
func (v verifier) Public() crypto.PublicKey { return v.key }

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
		// The run says nothing for a control's image or one that a rollout only began on, and a policy would release any subject.
		if image.Origin != Earlier && image.Origin != Weakened {
			subjects = append(subjects, subject{Name: image.Repository, Digest: digest{SHA256: strings.TrimPrefix(image.Digest, "sha256:")}})
		}
	}
	return statement{Type: statementType, Subject: subjects, PredicateType: PredicateType, Predicate: run}
}

// NewKey makes an ECDSA P-256 signing key, as PEM.
func NewKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// ParseKey reads what NewKey made.
func ParseKey(text []byte) (*ecdsa.PrivateKey, error) {
	return parse[*ecdsa.PrivateKey](text, "PRIVATE KEY", x509.ParsePKCS8PrivateKey)
}

// EncodePublicKey gives the content of signer.pub.
func EncodePublicKey(key *ecdsa.PublicKey) ([]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
}

// ParsePublicKey reads signer.pub.
func ParsePublicKey(text []byte) (*ecdsa.PublicKey, error) {
	return parse[*ecdsa.PublicKey](text, "PUBLIC KEY", x509.ParsePKIXPublicKey)
}

func parse[K any](text []byte, kind string, fromDER func([]byte) (any, error)) (key K, err error) {
	if block, _ := pem.Decode(text); block != nil && block.Type == kind {
		parsed, _ := fromDER(block.Bytes)
		if key, ok := parsed.(K); ok {
			return key, nil
		}
	}
	return key, fmt.Errorf("want an ECDSA %s in PEM form", kind)
}
