package inside

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"
)

func TestPeersAreKnownWhileConnectedAndAfterwards(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	began := time.Now()
	// Each end has a loopback address of its own, so each is the peer of just one socket.
	caller, callee := netip.MustParseAddr("127.83.0.1"), netip.MustParseAddr("127.83.0.2")
	listener, err := net.Listen("tcp", callee.String()+":0")
	check(err)
	defer func() { _ = listener.Close() }()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: caller.AsSlice()}}
	client, err := dialer.Dial("tcp", listener.Addr().String())
	check(err)
	server, err := listener.Accept()
	check(err)

	expect := func(when string) {
		t.Helper()
		peers, err := Peers()
		check(err)
		for _, address := range []netip.Addr{caller, callee} {
			// The kernel counts in ticks.
			if ago, known := peers[address]; !known || ago > time.Since(began)+20*time.Millisecond {
				t.Fatalf("%s: want %s heard from since the test began, got %v, %v", when, address, ago, known)
			}
		}
		if _, known := peers[netip.MustParseAddr("127.83.0.3")]; known {
			t.Fatalf("%s: a stranger is listed", when)
		}
	}
	expect("open")
	check(client.Close())
	_, err = io.ReadAll(server)
	check(errors.Join(err, server.Close()))
	expect("closed")
}
