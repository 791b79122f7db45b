//go:build linux && real

package tap

import (
	"errors"
	"net/netip"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

func TestACutHoldsThousandsOfConnections(t *testing.T) {
	// The thread stays locked, so it ends with the test and takes its namespace along.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		t.Fatal(err)
	}
	namespace, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = namespace.Close() }()
	var conn nftables.Conn
	conn.AddTable(table)
	cut := Cut{Until: time.Now().Add(time.Minute), From: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}
	for port := range uint16(2000) {
		cut.Sending, cut.Receiving = append(cut.Sending, 30000+port), append(cut.Receiving, 30000+port)
	}
	if err := errors.Join(conn.Flush(), (&Tap{pod: namespace, cuts: map[string]Cut{}}).Cut("fault", cut)); err != nil {
		t.Fatal(err)
	}
	if rules, err := conn.GetRules(table, cutIn); len(rules) != 2001 {
		t.Errorf("%d rules, %v", len(rules), err)
	}
}
