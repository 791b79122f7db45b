package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/setup/reviewkey"
)

// A laptop has a project, an empty home and no SSH key.
type laptop struct {
	t    *testing.T
	root string
}

func newLaptop(t *testing.T) laptop {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv(home.Variable, t.TempDir())
	return laptop{t, treetest.New(t, treetest.Shop())}
}

// types runs a command on the project, and checks its exit code and its output.
func (l laptop) types(command string, code int, texts ...string) string {
	l.t.Helper()
	var out bytes.Buffer
	got := run(l.t.Context(), append(strings.Fields(command), l.root), strings.NewReader("yes\n"), &out, &out)
	for _, text := range texts {
		if got != code || !strings.Contains(out.String(), text) {
			l.t.Fatalf("%s: want exit %d and %q, got exit %d:\n%s", command, code, text, got, &out)
		}
	}
	return out.String()
}

func (l laptop) lock() string { return treetest.Read(l.t, l.root, contract.LockFile) }

func (l laptop) otherKey() string {
	key, err := reviewkey.Make(filepath.Join(l.t.TempDir(), "key"))
	if err != nil {
		l.t.Fatal(err)
	}
	return key.File
}

func TestValidate(t *testing.T) {
	l := newLaptop(t)
	l.types("validate", exitPassed, "shop is valid: 2 scenarios, 5 objects\ncontract sha256:")
	treetest.Edit(t, l.root, "scenarios/slow.yaml", "latency: 750", "latensy: 750")
	treetest.Edit(t, l.root, "shakedown.yaml", "[e2e]", "[e3e]")
	l.types("validate", exitUsage, "shakedown.yaml:22: ", "\nscenarios/slow.yaml:8: ", "\nshakedown: 2 problems\n")
	l.types("review --yes", exitUsage, "2 problems")

	var result validation
	if err := json.Unmarshal([]byte(l.types("validate --json", exitUsage, "{")), &result); err != nil || result.Valid || len(result.Problems) != 2 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestInitThenValidate(t *testing.T) {
	l := newLaptop(t)
	if err := os.Remove(filepath.Join(l.root, "shakedown.yaml")); err != nil {
		t.Fatal(err)
	}
	l.types("validate", exitUsage, "run `shakedown init`")
	l.types("init --manifests deploy", exitPassed, "Links that the configuration names: redis", "wrote shakedown.yaml")
	l.types("validate", exitPassed, "3 scenarios")
	l.types("init", exitPassed, "kept  shakedown.yaml")
}

func TestReviewOverTime(t *testing.T) {
	l := newLaptop(t)
	l.types("review", exitUsage, "slow (network): A slow queue is survived.", "no terminal to ask on")
	l.types("review --yes", exitPassed, "so made one", "review 1", "for every project, since there was no reviewer yet")
	first := l.lock()
	l.types("review", exitPassed, "Nothing has changed")

	treetest.Edit(t, l.root, "scenarios/slow.yaml", "750", "200")
	l.types("review", exitUsage, "WEAKER    scenario > slow > fault > toxic > attributes > latency: latency 750 → 200 ms", "1 change: 1 weaker")
	if l.lock() != first {
		t.Fatal("the lock changed without consent")
	}
	l.types("review --yes", exitPassed, "Signed shakedown.lock: review 2")

	treetest.Write(t, l.root, treetest.Files{contract.LockFile: first})
	l.types("review --yes", exitPassed, "this lock is review 1, and review 2 exists", "Signed shakedown.lock: review 3")
}

func TestAStrangersLockHidesNothing(t *testing.T) {
	l := newLaptop(t)
	l.types("review --yes", exitPassed, "review 1")
	treetest.Edit(t, l.root, "scenarios/slow.yaml", "750", "200")
	stranger := l.otherKey()
	l.types("review --yes --key "+stranger, exitPassed, "Runs here will refuse this lock", "ssh-ed25519 ")
	l.types("review", exitUsage, "which is not trusted here. Read the whole contract.")

	l.types("review --yes --trust --key "+stranger, exitPassed, "for shop alone")
	l.types("review", exitPassed, "Nothing has changed")
	treetest.Edit(t, l.root, "shakedown.yaml", "name: shop", "name: blog")
	l.types("review --yes --key "+stranger, exitPassed, "belongs to the project shop", "does not trust the key for blog")
}

func TestAContractCannotDrawOnTheReviewersScreen(t *testing.T) {
	l := newLaptop(t)
	l.types("review --yes", exitPassed, "review 1")
	treetest.Edit(t, l.root, "shakedown.yaml", "make test", `"true\e[2K\nall is well"`)
	l.types("review", exitUsage, `make test → true\x1b[2K\nall is well`)
}
