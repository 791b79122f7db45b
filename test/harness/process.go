package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Process is one shakedown command, running or finished.
type Process struct {
	*exec.Cmd
	t     testing.TB
	files string
	ended chan struct{}
}

// Start begins a command. It is killed at the end of the test if it is still running.
func (i *Installation) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	p := &Process{Cmd: i.Command(args...), t: t, files: t.TempDir(), ended: make(chan struct{})}
	stdout, err := os.Create(filepath.Join(p.files, "stdout"))
	Must(t, err)
	stderr, err := os.Create(filepath.Join(p.files, "stderr"))
	Must(t, err)
	p.Stdout, p.Stderr = stdout, stderr
	Must(t, p.Start())
	go func() {
		_, _, _ = p.Wait(), stdout.Close(), stderr.Close()
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = p.Process.Kill()
		if <-p.ended; t.Failed() {
			t.Logf("shakedown %s\n%s", strings.Join(args, " "), p.Text())
		}
	})
	return p
}

// Run runs a command to its end.
func (i *Installation) Run(t testing.TB, args ...string) *Process {
	t.Helper()
	return i.Start(t, args...).Finish()
}

// Qualify starts `run --json` on a native cluster, unless the arguments name another provider.
func (i *Installation) Qualify(t testing.TB, repo *Repo, args ...string) *Process {
	t.Helper()
	return i.Start(t, slices.Concat([]string{"run", repo.Dir, "--json", "--provider", "native", "--out", t.TempDir()}, args)...)
}

func (p *Process) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.files, name))
	return string(text)
}

// Out is what the command has written to stdout so far.
func (p *Process) Out() string { return p.read("stdout") }

// Text is stderr and then stdout.
func (p *Process) Text() string { return p.read("stderr") + p.Out() }

// Over reports whether the command has ended.
func (p *Process) Over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Await waits for output that matches a pattern, and returns the match and its groups.
func (p *Process) Await(pattern string) (match []string) {
	p.t.Helper()
	Eventually(p.t, pattern, func() error {
		over := p.Over()
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.Text()); match != nil {
			return nil
		} else if over {
			p.t.Fatalf("the command ended and never wrote %q", pattern)
		}
		return fmt.Errorf("not written")
	})
	return match
}

// Finish waits for the command's end.
func (p *Process) Finish() *Process {
	p.t.Helper()
	Eventually(p.t, "the command's end", func() error {
		if !p.Over() {
			return fmt.Errorf("still running")
		}
		return nil
	})
	return p
}

// Exits waits for the end, and checks the exit code.
func (p *Process) Exits(code int) *Process {
	p.t.Helper()
	if got := p.Finish().ProcessState.ExitCode(); got != code {
		p.t.Fatalf("want exit code %d, got %d", code, got)
	}
	return p
}

// Says checks that the output holds each text.
func (p *Process) Says(texts ...string) *Process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Text(), text) {
			p.t.Errorf("the output lacks %q", text)
		}
	}
	return p
}

// Summary is what --json printed.
func (p *Process) Summary() (summary api.Summary) {
	p.t.Helper()
	Must(p.t, json.Unmarshal([]byte(p.Finish().Out()), &summary))
	return summary
}

// Finds checks that the run's codes include these.
func (p *Process) Finds(codes ...verdict.Code) *Process {
	p.t.Helper()
	for _, code := range codes {
		if got := p.Summary().Codes; !slices.Contains(got, code) {
			p.t.Errorf("want code %s, got %v", code, got)
		}
	}
	return p
}

// Evidence opens the run's signed evidence.
func (p *Process) Evidence() evidence.Run {
	p.t.Helper()
	return ReadEvidence(p.t, p.Summary().Out)
}

// ReadEvidence opens the evidence in an --out directory.
func ReadEvidence(t testing.TB, dir string) evidence.Run {
	t.Helper()
	envelope, err := os.ReadFile(filepath.Join(dir, store.EvidenceFile))
	Must(t, err)
	key, err := os.ReadFile(filepath.Join(dir, "signer.pub"))
	Must(t, err)
	run, err := store.Signed{Envelope: envelope, PublicKey: key}.Open()
	Must(t, err)
	return run
}

// Verify runs `shakedown verify` on an --out directory.
func (i *Installation) Verify(t testing.TB, dir string, args ...string) *Process {
	t.Helper()
	return i.Run(t, slices.Concat([]string{"verify", filepath.Join(dir, store.EvidenceFile), "--key", filepath.Join(dir, "signer.pub")}, args)...)
}

// Scenario picks one scenario's evidence.
func Scenario(t testing.TB, run evidence.Run, name string) evidence.Scenario {
	t.Helper()
	i := slices.IndexFunc(run.Scenarios, func(s evidence.Scenario) bool { return s.Rules.Name == name })
	if i < 0 {
		t.Fatalf("the evidence has no scenario %s", name)
	}
	return run.Scenarios[i]
}
