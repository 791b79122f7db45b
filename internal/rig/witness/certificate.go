package witness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"time"
)

// Certify makes an authority, and with it one certificate for some hosts. The authority's key is then dropped, so it can
// never vouch for another name.
func Certify(hosts []string) (config *tls.Config, authorityPEM string, err error) {
	authorityKey, authorityErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(authorityErr, keyErr); err != nil {
		return nil, "", err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Shakedown witnesses"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	if err == nil {
		authority, err = x509.ParseCertificate(signed) // it now has the key ID that strict clients look for
	}
	if err != nil {
		return nil, "", err
	}
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "witness"}, DNSNames: hosts, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority, key.Public(), authorityKey)
	config = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}, NextProtos: []string{"h2", "http/1.1"}}
	return config, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), err
}

// isDistrust recognises a client's alert about the certificate. Go exports no type for an alert that it has received.
// OpenSSL sends its alert in the clear, where TLS 1.3 expects a cipher, so that one arrives as a bad record.
func isDistrust(failure *net.OpError) bool {
	text := failure.Err.Error()
	return failure.Op == "remote error" && strings.Contains(text, "certificate") || failure.Op == "local error" && strings.Contains(text, "bad record MAC")
}
