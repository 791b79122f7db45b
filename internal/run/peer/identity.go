// Package peer is how the workers of a fleet share a search. An assistant fetches the images and its trials from the lead,
// and hands in their records. Both ends of a connection are pinned to keys that they learnt through Temporal.
package peer

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
)

// An Identity is this machine's key, in the form that TLS needs.
type Identity struct{ certificate tls.Certificate }

// Identify makes the key on first use.
func Identify(h home.Home) (Identity, error) {
	text, err := disk.Once(h.Path("keys", "peer.key"), evidence.NewKey)
	if err != nil {
		return Identity{}, err
	}
	key, err := evidence.ParseKey(text)
	if err != nil {
		return Identity{}, err
	}
	// Nobody reads anything of it but the key.
	template := &x509.Certificate{NotAfter: time.Now().AddDate(100, 0, 0)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Identity{}, err
	}
	leaf, err := x509.ParseCertificate(signed)
	return Identity{tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: leaf}}, err
}

// Key is the fingerprint by which others know this machine.
func (i Identity) Key() string { return fingerprint(i.certificate.Leaf) }

func fingerprint(c *x509.Certificate) string {
	return fmt.Sprintf("%x", sha256.Sum256(c.RawSubjectPublicKeyInfo))
}

func (i Identity) serverConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{i.certificate}, MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert}
}

// clientConfig trusts one key, in place of any authority.
func (i Identity) clientConfig(key string) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{i.certificate}, MinVersion: tls.VersionTLS13, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if fingerprint(state.PeerCertificates[0]) != key {
				return errors.New("another worker answers at the lead's address")
			}
			return nil
		},
	}
}
