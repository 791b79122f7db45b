package reviewkey

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"

	"golang.org/x/crypto/ssh/agent"

	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/scenarios"
)

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		fetched, err := programs.Path(context.Background(), "ssh-keygen", os.Stderr)
		if err := errors.Join(err, os.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(fetched))); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// alone keeps a test away from the user's own keys.
func alone(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("SSH_AUTH_SOCK", "")
	return dir
}

func keygen(t *testing.T, stdin []byte, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "ssh-keygen", args...)
	cmd.Stdin = bytes.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen %v: %v\n%s", args, err, out)
	}
}

// signs checks a key's signature both with our own code and with OpenSSH.
func signs(t *testing.T, key Key) {
	t.Helper()
	c := contract.New(scenarios.Project{Name: "shop"}, nil, nil, nil)
	body, err := c.Body(1)
	must(t, err)
	signature, err := key.Sign(t.Context(), body, t.Output())
	must(t, err)
	if _, findings := contract.Check(append(body, signature...), c, []contract.Reviewer{{Name: "ada", Key: key.Line()}}, 1); findings != nil {
		t.Error(findings)
	}
	signers, sig := filepath.Join(t.TempDir(), "signers"), filepath.Join(t.TempDir(), "sig")
	must(t, os.WriteFile(signers, []byte("ada "+key.Line()), 0o600))
	must(t, os.WriteFile(sig, signature, 0o600))
	keygen(t, body, "-Y", "verify", "-f", signers, "-I", "ada", "-n", contract.Namespace, "-s", sig)
}

func TestEveryKindOfKey(t *testing.T) {
	dir := alone(t)
	askpass := filepath.Join(dir, "askpass")
	must(t, os.WriteFile(askpass, []byte("#!/bin/sh\necho sesame\n"), 0o700))
	t.Setenv("SSH_ASKPASS", askpass)
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	for name, args := range map[string][]string{
		"ed25519": {"-t", "ed25519", "-N", ""}, "ecdsa": {"-t", "ecdsa", "-N", ""}, "rsa": {"-t", "rsa", "-b", "2048", "-N", ""},
		"with a passphrase": {"-t", "ed25519", "-a", "1", "-N", "sesame"},
	} {
		t.Run(name, func(t *testing.T) {
			keygen(t, nil, append(args, "-f", filepath.Join(dir, name))...)
			key, err := Open(filepath.Join(dir, name))
			must(t, err)
			signs(t, key)
		})
	}
	if _, err := Open(askpass); err == nil {
		t.Error("a script passed for a key")
	}
}

func TestAKeyThatOnlyTheAgentHas(t *testing.T) {
	socket := filepath.Join(alone(t), "s")
	listener, err := net.Listen("unix", socket)
	must(t, err)
	defer func() { _ = listener.Close() }()
	ring := agent.NewKeyring()
	must(t, ring.Add(agent.AddedKey{PrivateKey: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", socket)
	keys := Find(t.Context(), "")
	if len(keys) != 1 {
		t.Fatalf("found %v", keys)
	}
	signs(t, keys[0])
}

func TestMakeKeepsItsKeyPrivate(t *testing.T) {
	file := filepath.Join(alone(t), "review.key")
	made, err := Make(file)
	must(t, err)
	signs(t, made)
	info, err := os.Stat(file)
	must(t, err)
	if found := Find(t.Context(), file); len(found) != 1 || found[0].Line() != made.Line() || info.Mode().Perm() != 0o600 {
		t.Errorf("found %v, with mode %v", found, info.Mode())
	}
}
