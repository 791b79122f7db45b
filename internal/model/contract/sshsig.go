package contract

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// Namespace keeps a signature made for anything else, such as a commit, from counting as a review.
const Namespace = "shakedown-lock"

// The format is OpenSSH's PROTOCOL.sshsig.
const (
	magic     = "SSHSIG"
	armorType = "SSH SIGNATURE"
)

type sshsig struct {
	Version   uint32
	PublicKey []byte
	Namespace string
	Reserved  string
	Hash      string
	Signature []byte
}

func signedData(hash string, body []byte) []byte {
	short, long := sha256.Sum256(body), sha512.Sum512(body)
	sum := long[:]
	if hash == "sha256" {
		sum = short[:]
	}
	return append([]byte(magic), ssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Sum                       []byte
	}{Namespace, "", hash, sum})...)
}

// Sign returns what `ssh-keygen -Y sign` would. A lock file is its body followed by this.
func Sign(body []byte, signer ssh.Signer) ([]byte, error) {
	const hash = "sha512"
	var signature *ssh.Signature
	var err error
	if choosy, ok := signer.(ssh.AlgorithmSigner); ok && signer.PublicKey().Type() == ssh.KeyAlgoRSA {
		signature, err = choosy.SignWithAlgorithm(rand.Reader, signedData(hash, body), ssh.KeyAlgoRSASHA512)
	} else {
		signature, err = signer.Sign(rand.Reader, signedData(hash, body))
	}
	if err != nil {
		return nil, fmt.Errorf("sign the lock: %w", err)
	}
	blob := ssh.Marshal(sshsig{Version: 1, PublicKey: signer.PublicKey().Marshal(), Namespace: Namespace, Hash: hash, Signature: ssh.Marshal(signature)})
	return pem.EncodeToMemory(&pem.Block{Type: armorType, Bytes: append([]byte(magic), blob...)}), nil
}

var errSignature = errors.New("its signature does not match its content")

// verify returns the key that signed the body.
func verify(body, armored []byte) (ssh.PublicKey, error) {
	block, rest := pem.Decode(armored)
	if block == nil || block.Type != armorType || len(bytes.TrimSpace(rest)) > 0 {
		return nil, errors.New("its signature cannot be read")
	}
	var sig sshsig
	var signature ssh.Signature
	blob, isSSHSIG := bytes.CutPrefix(block.Bytes, []byte(magic))
	if !isSSHSIG || ssh.Unmarshal(blob, &sig) != nil || ssh.Unmarshal(sig.Signature, &signature) != nil {
		return nil, errors.New("its signature cannot be read")
	}
	// Plain ssh-rsa is SHA-1, which OpenSSH refuses here too.
	if sig.Version != 1 || sig.Namespace != Namespace || sig.Hash != "sha256" && sig.Hash != "sha512" || signature.Format == ssh.KeyAlgoRSA {
		return nil, errSignature
	}
	signer, err := ssh.ParsePublicKey(sig.PublicKey)
	if err != nil || signer.Verify(signedData(sig.Hash, body), &signature) != nil {
		return nil, errSignature
	}
	return signer, nil
}
