package contract

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Namespace keeps a signature made for anything else, such as a commit, from counting as a review.
const Namespace = "shakedown-lock"

// Sign returns what `ssh-keygen -Y sign` would. A lock file is its body followed by this.
func Sign(body []byte, signer ssh.Signer) ([]byte, error) {
	signature, err := sshsig.Sign(bytes.NewReader(body), signer, sshsig.HashSHA512, Namespace)
	if err != nil {
		return nil, fmt.Errorf("sign the lock: %w", err)
	}
	return sshsig.Armor(signature), nil
}

var errSignature = errors.New("its signature does not match its content")

// verify returns the key that signed the body. Like OpenSSH, it refuses plain ssh-rsa, which is SHA-1.
func verify(body, armored []byte) (ssh.PublicKey, error) {
	signature, err := sshsig.Unarmor(armored)
	if _, rest := pem.Decode(armored); err != nil || len(bytes.TrimSpace(rest)) > 0 {
		return nil, errors.New("its signature cannot be read")
	}
	if signature.Signature.Format == ssh.KeyAlgoRSA || sshsig.Verify(bytes.NewReader(body), signature, signature.PublicKey, signature.HashAlgorithm, Namespace) != nil {
		return nil, errSignature
	}
	return signature.PublicKey, nil
}
