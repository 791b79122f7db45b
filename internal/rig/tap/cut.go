//go:build linux

package tap

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/model/network"
)

// A Cut is one pod's part in a partition: the packets that its kernel drops. The zero value drops none.
//
// A packet is dropped where it arrives. Only TCP is also dropped where it leaves, since any other sender would get an
// error that no real partition gives.
type Cut struct {
	From, To []netip.Addr
	// Sending and Receiving are the ports of connections that the pod has opened. The rig would otherwise acknowledge
	// their bytes and keep-alives, and so hide the partition from the application's own TCP.
	Sending, Receiving []uint16
	// AllIn and AllOut drop everything but the node's packets.
	AllIn, AllOut bool
	// Until is when the kernel stops dropping, whether or not the rig is alive.
	Until time.Time
}

// Both hooks come before any other rule. They stay once they are there: removing a hook drops every packet that is queued.
var (
	cutIn  = &nftables.Chain{Table: table, Name: "cut-in", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityRef(-160)}
	cutOut = &nftables.Chain{Table: table, Name: "cut-out", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityRef(-160)}
)

// dropper is the chain that counts and drops the packets of one cut.
func dropper(name string) *nftables.Chain {
	return &nftables.Chain{Table: table, Name: fmt.Sprintf("cut-%.8x", sha256.Sum256([]byte(name)))}
}

// Cut replaces the cut of a name, in one transaction.
func (t *Tap) Cut(name string, cut Cut) error {
	t.cutting.Lock()
	defer t.cutting.Unlock()
	conn, err := nftables.New(nftables.WithNetNSFd(int(t.pod.Fd())), nftables.WithSockOptions(roomForRules))
	if err != nil {
		return err
	}
	add := func(chain *nftables.Chain, rules []rule) {
		for _, r := range rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: r})
		}
	}
	lease := &nftables.Set{Table: table, Name: dropper(name).Name, KeyType: nftables.TypeNFProto, HasTimeout: true}
	if _, known := t.cuts[name]; !known {
		err = conn.AddSet(lease, nil)
		add(conn.AddChain(dropper(name)), dropRules(lease))
	}
	conn.FlushSet(lease)
	if left := time.Until(cut.Until); left > time.Millisecond && err == nil {
		err = conn.SetAddElements(lease, []nftables.SetElement{{Key: []byte{unix.NFPROTO_IPV4}, Timeout: left}})
	}
	conn.FlushChain(conn.AddChain(cutIn))
	conn.FlushChain(conn.AddChain(cutOut))
	next := maps.Clone(t.cuts)
	next[name] = cut
	for name, cut := range next {
		in, out := cut.rules(t.node, dropper(name))
		add(cutIn, in)
		add(cutOut, out)
	}
	if err == nil {
		err = conn.Flush()
	}
	if err != nil {
		return fmt.Errorf("install the partition's rules: %w", err)
	}
	t.cuts = next
	return nil
}

// roomForRules lets one transaction have a rule for each of many thousand connections. The default holds about 150.
func roomForRules(conn *netlink.Conn) error {
	const size = 64 << 20
	return errors.Join(conn.SetWriteBuffer(size), conn.SetReadBuffer(size))
}

// dropRules do nothing once the lease's one element has expired. The rig's own soundings, and the ICMP that refuses
// them, are dropped uncounted.
func dropRules(lease *nftables.Set) []rule {
	drop := &expr.Verdict{Kind: expr.VerdictDrop}
	return []rule{
		{&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, &expr.Lookup{SourceRegister: 1, SetName: lease.Name, SetID: lease.ID, Invert: true}, &expr.Verdict{Kind: expr.VerdictReturn}},
		slices.Concat(protocol(unix.IPPROTO_UDP), destinationPort(soundingPort), rule{drop}),
		slices.Concat(protocol(unix.IPPROTO_ICMP), rule{drop}),
		{&expr.Counter{}, drop},
	}
}

func (c Cut) rules(node []netip.Addr, dropper *nftables.Chain) (in, out []rule) {
	drop := func(parts ...rule) rule {
		return append(slices.Concat(parts...), &expr.Verdict{Kind: expr.VerdictJump, Chain: dropper.Name})
	}
	tcp := protocol(unix.IPPROTO_TCP)
	toRig, fromRig := slices.Concat(meta(expr.MetaKeyIIF, loopback), destinationPort(port)), slices.Concat(meta(expr.MetaKeyOIF, loopback), sourcePort(port))
	for _, a := range c.From {
		in = append(in, drop(address(sourceOffset, a)))
	}
	for _, a := range c.To {
		out = append(out, drop(tcp, address(destinationOffset, a)))
	}
	for _, number := range c.Sending {
		in = append(in, drop(tcp, toRig, sourcePort(number)))
	}
	for _, number := range c.Receiving {
		out = append(out, drop(tcp, fromRig, destinationPort(number)))
	}
	if c.AllIn {
		in, out = append(in, drop(foreign(expr.MetaKeyIIF, sourceOffset, node))), append(out, drop(fromRig))
	}
	if c.AllOut {
		in, out = append(in, drop(toRig)), append(out, drop(tcp, foreign(expr.MetaKeyOIF, destinationOffset, node)))
	}
	return in, out
}

// foreign matches a packet whose other end is neither the pod itself nor the node.
func foreign(device expr.MetaKey, offset uint32, node []netip.Addr) rule {
	r := meta(device, loopback)
	for _, a := range node {
		r = append(r, address(offset, a)...)
	}
	for _, part := range r {
		if comparison, is := part.(*expr.Cmp); is {
			comparison.Op = expr.CmpOpNeq
		}
	}
	return r
}

// Dropped counts the packets that a cut has dropped. It is 0 where they cannot be read.
func (t *Tap) Dropped(name string) (packets int) {
	conn, err := nftables.New(nftables.WithNetNSFd(int(t.pod.Fd())))
	if err != nil {
		return 0
	}
	rules, _ := conn.GetRules(table, dropper(name))
	for _, r := range rules {
		if counter, is := r.Exprs[0].(*expr.Counter); is {
			packets += int(counter.Packets)
		}
	}
	return packets
}

// soundingPort is like port, one that no application is given.
const soundingPort = port + 1

// Sound sends one datagram from the pod, which shows whether a packet can reach an address.
func (t *Tap) Sound(to netip.Addr) {
	leave, err := t.enter()
	if err != nil {
		return
	}
	defer leave()
	dialer := net.Dialer{Control: setOption(unix.SOL_SOCKET, unix.SO_MARK, int(t.marks.ours()))}
	if conn, err := dialer.DialUDP(t.open, "udp4", netip.AddrPort{}, netip.AddrPortFrom(to, soundingPort)); err == nil {
		_, _ = conn.Write(nil) // one that is lost is not heard
		_ = conn.Close()
	}
}

// IsSounding reports whether a flow is one of Sound's.
func (f Flow) IsSounding() bool { return f.Protocol == network.UDP && f.To.Port() == soundingPort }
