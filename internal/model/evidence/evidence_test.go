package evidence

import (
	"crypto/ecdsa"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

func newKey(t testing.TB) *ecdsa.PrivateKey {
	text, _ := NewKey()
	key, err := ParseKey(text)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func signed(t testing.TB, key *ecdsa.PrivateKey, version int) []byte {
	data, err := Sign(Run{Version: version, Project: "shop", Commit: "c0ffee", Images: []Image{{Repository: "shop", Digest: "sha256:ab"}}}, key)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryByteOfThePayloadIsSigned(t *testing.T) {
	key := newKey(t)
	data := signed(t, key, Version)
	if run, err := Open(data, &key.PublicKey); err != nil || run.Commit != "c0ffee" {
		t.Fatalf("got %+v, %v", run, err)
	}
	var envelope dsse.Envelope
	_ = json.Unmarshal(data, &envelope)
	payload, _ := envelope.DecodeB64Payload()
	for i := range payload {
		payload[i] ^= 1
		envelope.Payload = base64.StdEncoding.EncodeToString(payload)
		payload[i] ^= 1
		changed, _ := json.Marshal(envelope)
		if _, err := Open(changed, &key.PublicKey); err == nil || !strings.Contains(err.Error(), "signature does not match") {
			t.Fatalf("byte %d: got %v", i, err)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	key := newKey(t)
	for want, data := range map[string][]byte{
		"another key signed it": signed(t, newKey(t), Version),
		"upgrade shakedown":     signed(t, key, Version+1),
		"not a DSSE envelope":   []byte(`{}`),
	} {
		if _, err := Open(data, &key.PublicKey); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	key := newKey(f)
	f.Add(signed(f, key, Version))
	f.Fuzz(func(t *testing.T, data []byte) {
		if run, err := Open(data, &key.PublicKey); err == nil && run.Commit != "c0ffee" {
			t.Errorf("accepted %+v", run)
		}
	})
}
