package proxy

import (
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func TestAnEndArrivesAsItWasSent(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(b *bench, first, second *net.TCPConn){
		"a half-close": func(b *bench, first, second *net.TCPConn) {
			b.send(first, "last words")
			must(b.T, first.CloseWrite())
			b.ends(second, "last words", nil)
			b.send(second, "an answer")
			must(b.T, second.Close())
			b.ends(first, "an answer", nil)
		},
		"a reset": func(b *bench, first, second *net.TCPConn) {
			b.reset(first)
			b.ends(second, "", syscall.ECONNRESET)
		},
	} {
		for _, sender := range []string{"the caller", "the callee"} {
			for _, setting := range []string{"alone", "behind a toxic"} {
				t.Run(name+" by "+sender+" "+setting, func(t *testing.T) {
					b := newBench(t)
					first, second := b.open(onLink)
					if sender == "the callee" {
						first, second = second, first
					}
					if setting != "alone" {
						b.inject("f", newToxic("latency", map[string]int64{"latency": 1}))
					}
					end(b, first, second)
					b.carried.Wait()
				})
			}
		}
	}
}

// This test is not parallel, so that the only connections are its own.
func TestNoGoroutineOutlivesItsConnection(t *testing.T) {
	for kind, attributes := range map[string]map[string]int64{
		"latency": {"latency": 600_000}, "timeout": nil, "reset_peer": nil, "limit_data": {"bytes": 1},
		"slow_close": {"delay": 600_000}, "bandwidth": {"rate": 1}, "slicer": {"average_size": 1},
	} {
		for name, cut := range map[string]func(b *bench, caller *net.TCPConn){
			"the caller resets":  (*bench).reset,
			"the link goes down": func(b *bench, _ *net.TCPConn) { b.inject("down", nil) },
			"the pod goes":       func(b *bench, _ *net.TCPConn) { b.Disconnect(worker) },
		} {
			t.Run(kind+", and "+name, func(t *testing.T) {
				b := &bench{T: t, Proxy: New()}
				caller := b.connect(onLink)
				b.inject("f", newToxic(kind, attributes))
				b.send(caller, "in flight")
				cut(b, caller)
				b.restore("f")
				stacks := make([]byte, 1<<20)
				eventually(t, "the goroutines to end", func() bool {
					all := string(stacks[:runtime.Stack(stacks, true)])
					return !strings.Contains(all, "proxy/session.go") && !strings.Contains(all, "proxy/toxic.go")
				})
				if b.carried.Wait(); len(b.sessions) > 0 {
					t.Error("the proxy still lists the connection")
				}
			})
		}
	}
}
