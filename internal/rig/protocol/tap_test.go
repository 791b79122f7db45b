//go:build real && linux

package protocol

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shakedown/shakedown/internal/host/programs"
)

const patience, poll = 30 * time.Second, 10 * time.Millisecond

// A tap relays connections to a server as the rig does, and keeps their exchanges.
type tap struct {
	address string

	mu        sync.Mutex
	exchanges []*tapped
	// While a request with the summary gated is held, and again while its answer is, acted is asked whether the
	// server has acted on it. What it said is in effects.
	gated   string
	acted   func() bool
	effects []bool
}

type tapped struct {
	Event
	outcome string
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func newTap(t *testing.T, server string) *tap {
	listener := listen(t)
	p := &tap{address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, server)
		}
	}()
	return p
}

func (p *tap) relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	c, byID := NewConversation(), map[int]*tapped{}
	var both sync.WaitGroup
	ends := [2]net.Conn{client, server}
	for _, from := range []Side{Caller, Callee} {
		both.Go(func() {
			to, buffer := ends[from.other()].(*net.TCPConn), make([]byte, 32<<10)
			for {
				n, err := ends[from].Read(buffer)
				p.mu.Lock()
				events := slices.Clone(c.Read(from, buffer[:n]))
				if err != nil {
					events = append(events, c.Close(from)...)
				}
				sent := 0
				for _, e := range events {
					if p.note(e, byID) {
						_, _ = to.Write(buffer[sent:e.Offset])
						sent, p.effects = e.Offset, append(p.effects, p.acted())
					}
				}
				p.mu.Unlock()
				_, _ = to.Write(buffer[sent:n])
				if err != nil {
					_ = to.CloseWrite()
					return
				}
			}
		})
	}
	both.Wait()
}

// note records an event, and reports whether the gate holds it.
func (p *tap) note(e Event, byID map[int]*tapped) bool {
	if e.Phase == Requested {
		byID[e.ID] = &tapped{Event: e}
		p.exchanges = append(p.exchanges, byID[e.ID])
	}
	byID[e.ID].outcome = e.Outcome
	return e.Phase != Ended && p.acted != nil && byID[e.ID].Summary == p.gated
}

// gate requires that the server has not acted while a request is held, and has while its answer is.
func (p *tap) gate(t *testing.T, summary string, acted func() bool, send func()) {
	t.Helper()
	p.mu.Lock()
	p.gated, p.acted, p.effects = summary, acted, nil
	p.mu.Unlock()
	send()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.acted = nil
	assert.Equal(t, []bool{false, true}, p.effects, summary)
}

// expect waits until the exchanges since the last call, less upkeep, are the ones wanted.
func (p *tap) expect(t *testing.T, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		p.mu.Lock()
		defer p.mu.Unlock()
		var got []string
		for _, x := range p.exchanges {
			if !x.Upkeep {
				got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s = %s", x.Protocol, x.Summary, x.outcome)))
			}
		}
		if assert.Equal(t, want, got) {
			p.exchanges = nil
		}
	}, 5*time.Second, poll)
}

// program prepares to run a server. PostgreSQL refuses root, so each sees itself as nobody, in a user namespace.
func program(t *testing.T, name string, args ...string) *exec.Cmd {
	path, err := programs.Path(t.Context(), name, os.Stderr)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir = t.TempDir()
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = patience
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

// serve starts a server with a free port as its last argument, and returns its address once answers succeeds.
func serve(t *testing.T, answers func(ctx context.Context, address string) error, name string, args ...string) string {
	free := listen(t)
	address := free.Addr().String()
	cmd := program(t, name, append(args, strings.TrimPrefix(address, "127.0.0.1:"))...)
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, free.Close())
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Wait(), log.Close()
		if output, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s said:\n%s", name, output)
		}
	})
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, answers(t.Context(), address)) }, patience, poll)
	return address
}
