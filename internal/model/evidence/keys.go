package evidence

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
)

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
