// Package reviewkey finds, makes and uses the SSH key that signs a review.
package reviewkey

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/contract"
)

// A Key is an SSH key. Signing with it may prompt for a passphrase or a touch.
type Key struct {
	Public ssh.PublicKey
	// File is empty for a key that only ssh-agent has.
	File string
	// signer is nil if the private key is encrypted, or is held by an agent or a security key.
	signer ssh.Signer
}

func (k Key) String() string {
	if k.File == "" {
		return ssh.FingerprintSHA256(k.Public) + " in ssh-agent"
	}
	return ssh.FingerprintSHA256(k.Public) + " in " + k.File
}

// Line formats the public key as a line of authorized_keys.
func (k Key) Line() string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.Public))) }

// Open reads a private key, or the public half of one that ssh-agent or a security key holds.
func Open(file string) (Key, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return Key{}, fmt.Errorf("read the key: %w", err)
	}
	signer, err := ssh.ParsePrivateKey(text)
	if err == nil {
		return Key{Public: signer.PublicKey(), File: file, signer: signer}, nil
	}
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		return Key{Public: locked.PublicKey, File: file}, nil
	}
	beside, _ := os.ReadFile(file + ".pub") // it is only a second chance
	for _, line := range [][]byte{text, beside} {
		if public, _, _, _, err := ssh.ParseAuthorizedKey(line); err == nil {
			return Key{Public: public, File: file}, nil
		}
	}
	return Key{}, fmt.Errorf("%s is not an SSH key; name one, or make one with `ssh-keygen -t ed25519`", file)
}

// Make opens the key in a file, and first makes it if it is missing.
func Make(file string) (Key, error) {
	_, err := disk.Once(file, func() ([]byte, error) {
		_, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return nil, err
		}
		block, err := ssh.MarshalPrivateKey(private, "shakedown review")
		if err != nil {
			return nil, err
		}
		return pem.EncodeToMemory(block), nil
	})
	if err != nil {
		return Key{}, fmt.Errorf("make a key: %w", err)
	}
	return Open(file)
}

// Find lists the keys at hand: the one in the given file, those that ssh would try, and ssh-agent's.
func Find(ctx context.Context, own string) []Key {
	files := []string{own}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range []string{"id_ed25519", "id_ed25519_sk", "id_ecdsa", "id_ecdsa_sk", "id_rsa"} {
			files = append(files, filepath.Join(home, ".ssh", name))
		}
	}
	var keys []Key
	for _, file := range files {
		if key, err := Open(file); err == nil {
			keys = append(keys, key)
		}
	}
	return append(keys, inAgent(ctx)...)
}

// inAgent is empty when there is no agent to ask.
func inAgent(ctx context.Context) []Key {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK"))
	if err != nil {
		return nil
	}
	defer func() { _ = conn.Close() }()
	held, _ := agent.NewClient(conn).List()
	var keys []Key
	for _, key := range held {
		if public, err := ssh.ParsePublicKey(key.Blob); err == nil {
			keys = append(keys, Key{Public: public})
		}
	}
	return keys
}

// Sign signs a lock's body. Without the private key it runs ssh-keygen, which can ask an agent, a security key or the user.
func (k Key) Sign(ctx context.Context, body []byte, prompts io.Writer) ([]byte, error) {
	if k.signer != nil {
		return contract.Sign(body, k.signer)
	}
	// With the body in a file, ssh-keygen is free to ask for a passphrase on the terminal.
	dir, err := os.MkdirTemp("", "shakedown-review-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	message, file := filepath.Join(dir, contract.LockFile), k.File
	err = os.WriteFile(message, body, 0o600)
	if file == "" {
		file = filepath.Join(dir, "key.pub")
		err = errors.Join(err, os.WriteFile(file, ssh.MarshalAuthorizedKey(k.Public), 0o600))
	}
	if err != nil {
		return nil, err
	}
	keygen := exec.CommandContext(ctx, "ssh-keygen", "-q", "-Y", "sign", "-n", contract.Namespace, "-f", file, message)
	keygen.Stdin, keygen.Stderr = os.Stdin, prompts
	if err := keygen.Run(); err != nil {
		return nil, fmt.Errorf("sign with ssh-keygen: %w; install OpenSSH 8.2 or later, and give the passphrase or `ssh-add` the key", err)
	}
	signature, err := os.ReadFile(message + ".sig")
	return append(bytes.TrimSpace(signature), '\n'), err
}
