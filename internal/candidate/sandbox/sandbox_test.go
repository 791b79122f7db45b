package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// tested gains Bubblewrap under the tag real, and Docker under k3d. Everything in this file holds under each isolation.
var tested = []Isolation{None}

var withEngine = func(tests func() int) int { return tests() }

// useEngine is called before a test of Docker.
var useEngine func(*testing.T)

func TestMain(m *testing.M) {
	Init()
	if checkout := os.Getenv("HARNESS_CHECKOUT"); checkout != "" {
		s, err := New(context.Background(), Config{Project: "test", Isolation: Isolation(os.Getenv("HARNESS_ISOLATION"))})
		if err == nil {
			_, err = s.Run(context.Background(), Command{Script: daemons + "wait", Checkout: checkout, Output: os.Stdout})
		}
		fmt.Println("the harness ended by itself:", err)
		os.Exit(1)
	}
	os.Exit(withEngine(m.Run))
}

func each(t *testing.T, test func(*testing.T, Config)) {
	for _, isolation := range tested {
		t.Run(string(isolation), func(t *testing.T) {
			if isolation == Docker {
				useEngine(t)
			} else {
				t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
			}
			test(t, Config{Project: "test", Isolation: isolation})
		})
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, config Config) *Sandbox {
	t.Helper()
	s, err := New(t.Context(), config)
	must(t, err)
	return s
}

func run(t *testing.T, s *Sandbox, c Command) (Result, string) {
	t.Helper()
	var output bytes.Buffer
	if c.Output = &output; c.Checkout == "" {
		c.Checkout = t.TempDir()
	}
	result, err := s.Run(t.Context(), c)
	if err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	return result, output.String()
}

func succeed(t *testing.T, s *Sandbox, c Command) string {
	t.Helper()
	result, output := run(t, s, c)
	if !result.OK() {
		t.Fatalf("%+v\n%s", result, output)
	}
	return output
}

func write(t *testing.T, path, content string, mode os.FileMode) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode))
	return path
}

func TestFailuresAreResults(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		s := open(t, config)
		if s.Isolation() != config.Isolation {
			t.Errorf("isolation is %s", s.Isolation())
		}
		for _, tc := range []struct {
			command Command
			want    int
		}{
			{Command{Script: "exit 7"}, 7},
			{Command{Script: "kill -KILL $$"}, 137},
			{Command{Script: "kill -TERM $PPID; sleep 600"}, 137},
			{Command{Args: []string{"./no-such-program"}}, 127},
			{Command{Script: "true", Dir: "missing"}, 126},
		} {
			if result, output := run(t, s, tc.command); result.ExitCode != tc.want || result.TimedOut || result.OK() {
				t.Errorf("%s%s: want exit %d, got %+v: %s", tc.command.Script, tc.command.Args, tc.want, result, output)
			}
		}
	})
}

func TestCommandGetsWhatItIsGiven(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		checkout, outbox := t.TempDir(), t.TempDir()
		write(t, filepath.Join(checkout, "sub", "source"), "source ", 0o600)
		output := succeed(t, open(t, config), Command{
			Script:   `set -e; cat source "$BRIEF" -; echo "$1" >/dev/stderr; echo changed >source; touch ../new "$HOME/a" "$TMPDIR/b"; echo made >"$OUT"`,
			Args:     []string{"$(text)"},
			Checkout: checkout, Dir: "sub", Stdin: "stdin ", Files: map[string][]byte{"BRIEF": []byte("brief ")},
			Outbox: outbox, Outputs: map[string]string{"OUT": "result"},
		})
		changed, _ := os.ReadFile(filepath.Join(checkout, "sub", "source"))
		made, _ := os.ReadFile(filepath.Join(outbox, "result"))
		if got := output + string(changed) + string(made); got != "source brief stdin $(text)\nchanged\nmade\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestEnvironmentIsScrubbed(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		t.Setenv("TELEGRAM_TOKEN", "secret")
		t.Setenv("HTTPS_PROXY", "http://user:secret@proxy.test:3128")
		t.Setenv("PIP_INDEX_URL", "https://secret@one.test,https://user:se@secret@two.test")
		t.Setenv("PATH", "secret/bin:"+os.Getenv("PATH"))
		t.Setenv("NAMED", "by the operator")
		t.Setenv("AGENT_KEY", "for the agent")
		config.PassEnv = []string{"NAMED", "AGENT_KEY"}
		output := succeed(t, open(t, config), Command{Script: "env", Env: []string{"ADDED=by the caller"}})
		if strings.Contains(output, "secret") || strings.Contains(output, supervisorVariable) {
			t.Errorf("leaked:\n%s", output)
		}
		for _, want := range []string{"NAMED=by the operator", "AGENT_KEY=for the agent", "ADDED=by the caller", "https://one.test,https://two.test"} {
			if !strings.Contains(output, want) {
				t.Errorf("no %q in:\n%s", want, output)
			}
		}
	})
}

func TestOnlyTheCacheLasts(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		s := open(t, config)
		succeed(t, s, Command{Script: `touch "$XDG_CACHE_HOME/mark" "$HOME/mark" "$TMPDIR/mark"`})
		succeed(t, s, Command{Script: `test -e "$XDG_CACHE_HOME/mark" && test ! -e "$HOME/mark" && test ! -e "$TMPDIR/mark"`})
		succeed(t, s, Command{Script: `test ! -e "$XDG_CACHE_HOME/mark"`, CompilerOnly: true})
		config.Project = "../test"
		succeed(t, open(t, config), Command{Script: `test ! -e "$XDG_CACHE_HOME/mark"`})
	})
}

func TestFailedTestsSurviveTheCut(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		result, output := run(t, open(t, config), Command{
			Script: `noise() { yes noise | head -n 300000; }; echo first; noise; echo '--- FAIL: TestMiddle (0.1s)'; noise; echo last; exit 1`,
		})
		if !slices.Equal(result.FailedTests, []string{"TestMiddle"}) {
			t.Errorf("got %+v", result)
		}
		if len(output) > headBytes+tailBytes+100 || !strings.HasPrefix(output, "first\n") || !strings.HasSuffix(output, "last\n") ||
			!strings.Contains(output, "bytes left out]") {
			t.Errorf("%d bytes of output, without its head, its tail or a mark", len(output))
		}
	})
}

// daemons leaves a child, and an orphan in a session of its own where there is setsid. Both hold a pipe open.
const daemons = `exec 4>alive; sleep 600 & ($(command -v setsid) sh -c 'touch ready; exec sleep 600' &)
until test -e ready; do sleep 0.01; done; echo started; `

// watched returns a checkout for daemons, and a check that none of them holds the pipe any more.
func watched(t *testing.T) (checkout string, allDead func()) {
	checkout = t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(checkout, "alive"), 0o600))
	closed := make(chan error, 1)
	go func() {
		_, err := os.ReadFile(filepath.Join(checkout, "alive"))
		closed <- err
	}()
	return checkout, func() {
		t.Helper()
		select {
		case err := <-closed:
			must(t, err)
		case <-time.After(time.Minute):
			t.Fatal("a process survived")
		}
	}
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestTreeIsKilledAtTheEnd(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		checkout, allDead := watched(t)
		succeed(t, open(t, config), Command{Script: daemons, Checkout: checkout})
		allDead()
	})
}

func TestTreeIsKilledWhenTimeIsUp(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		checkout, allDead := watched(t)
		result, _ := run(t, open(t, config), Command{Script: "trap '' TERM; " + daemons + "wait", Checkout: checkout, Timeout: 3 * time.Second})
		if !result.TimedOut || result.OK() {
			t.Errorf("got %+v", result)
		}
		allDead()
	})
}

func TestTreeIsKilledOnCancellation(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		checkout, allDead := watched(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := open(t, config).Run(ctx, Command{Script: daemons + "wait", Checkout: checkout, Output: onWrite(cancel)})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		allDead()
	})
}

func TestTreeIsKilledWithTheHarness(t *testing.T) {
	each(t, func(t *testing.T, config Config) {
		checkout, allDead := watched(t)
		harness := exec.Command(os.Args[0])
		harness.Env = append(os.Environ(), "HARNESS_CHECKOUT="+checkout, "HARNESS_ISOLATION="+string(config.Isolation), "TMPDIR="+t.TempDir())
		output, err := harness.StdoutPipe()
		must(t, err, harness.Start())
		line, _ := bufio.NewReader(output).ReadString('\n')
		must(t, harness.Process.Kill())
		_ = harness.Wait()
		if line != "started\n" {
			t.Fatalf("got %q", line)
		}
		allDead()
	})
}

func TestBadRequestsAreErrors(t *testing.T) {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	for want, config := range map[string]Config{
		"unknown isolation": {Isolation: "jail"},
		"must be absolute":  {Isolation: None, ReadOnly: []string{"."}},
		"holds your home":   {Isolation: None, ReadOnly: []string{"/"}},
	} {
		if _, err := New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	s := open(t, Config{Isolation: None})
	for want, c := range map[string]Command{
		"is empty":             {Checkout: t.TempDir()},
		"is not a directory":   {Script: "true"},
		"outside the checkout": {Script: "true", Checkout: t.TempDir(), Dir: ".."},
	} {
		if _, err := s.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestBrokenBubblewrapIsNeverClaimed(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(write(t, filepath.Join(t.TempDir(), "bwrap"), "#!/bin/sh\necho no namespaces; exit 1\n", 0o755)))
	if s := open(t, Config{}); s.Isolation() != None || !strings.Contains(fmt.Sprint(s.Lack()), "no namespaces") {
		t.Errorf("auto gave %s, since %v", s.Isolation(), s.Lack())
	}
	if _, err := New(t.Context(), Config{Isolation: Bubblewrap}); err == nil || !strings.Contains(err.Error(), "is demanded") {
		t.Errorf("demanding gave %v", err)
	}
}
