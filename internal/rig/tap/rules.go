//go:build linux

package tap

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/xt"
	"golang.org/x/sys/unix"
)

// marks are four firewall marks in a row. One is on the rig's own sockets, and the others say how to reject a packet.
type marks uint32

func (m marks) ours() uint32      { return uint32(m) }
func (m marks) refused() uint32   { return uint32(m) + 1 }
func (m marks) noHost() uint32    { return uint32(m) + 2 }
func (m marks) noNetwork() uint32 { return uint32(m) + 3 }

var table = &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "shakedown"}

// A rule, or a part of one.
type rule = []expr.Any

// installRules tries both ways to reach the queue, since kernels in use are built with only the one or the other.
func (t *Tap) installRules(config Config) error {
	err := t.install(config, &expr.Queue{Num: queueNumber})
	if err != nil {
		// struct xt_NFQ_info, padded: the queue's number.
		info := xt.Unknown(binary.NativeEndian.AppendUint16(make([]byte, 0, 8), queueNumber)[:8])
		err = t.install(config, &expr.Target{Name: "NFQUEUE", Info: &info})
	}
	if err != nil {
		return fmt.Errorf("install the pod's rules (the kernel needs nftables with ct, nat, redir, reject, and queue or xt_NFQUEUE): %w", err)
	}
	return nil
}

// install is one transaction. Connection tracking runs at priority -200, and address translation at -100.
func (t *Tap) install(config Config, queue expr.Any) error {
	conn, err := nftables.New(nftables.WithNetNSFd(int(t.pod.Fd())))
	if err != nil {
		return err
	}
	conn.AddTable(table)
	chain := func(name string, kind nftables.ChainType, hook *nftables.ChainHook, priority nftables.ChainPriority, rules ...rule) {
		c := conn.AddChain(&nftables.Chain{Table: table, Name: name, Type: kind, Hooknum: hook, Priority: &priority})
		for _, r := range rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: c, Exprs: r})
		}
	}
	var (
		all      = slices.Concat[rule]
		accept   = rule{&expr.Verdict{Kind: expr.VerdictAccept}}
		redirect = rule{&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, port)}, &expr.Redir{RegisterProtoMin: 1}}
		local    = all(meta(expr.MetaKeyOIF, loopback), accept)
		ours     = all(meta(expr.MetaKeyMARK, t.marks.ours()), accept)
		query    = all(protocol(unix.IPPROTO_UDP), address(destinationOffset, config.DNS), destinationPort(53))
		decide   = all(firstPacket(), rule{queue})
		rejects  = []rule{
			all(meta(expr.MetaKeyMARK, t.marks.refused()), protocol(unix.IPPROTO_TCP), rule{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}}),
			all(meta(expr.MetaKeyMARK, t.marks.refused()), unreachable(icmpPort)),
			all(meta(expr.MetaKeyMARK, t.marks.noHost()), unreachable(icmpHost)),
			all(meta(expr.MetaKeyMARK, t.marks.noNetwork()), unreachable(icmpNetwork)),
		}
		arriving = []rule{all(meta(expr.MetaKeyIIF, loopback), accept)}
	)
	for _, node := range config.Node {
		arriving = append(arriving, all(address(sourceOffset, node), ttlBelow(MarkedTTL), accept))
	}
	chain("leaving", nftables.ChainTypeFilter, nftables.ChainHookOutput, -150, local, ours, all(query, accept), decide)
	chain("left", nftables.ChainTypeFilter, nftables.ChainHookOutput, -140, rejects...)
	chain("redirect", nftables.ChainTypeNAT, nftables.ChainHookOutput, -100, local, ours, all(query, redirect), all(protocol(unix.IPPROTO_TCP), redirect))
	chain("arriving", nftables.ChainTypeFilter, nftables.ChainHookInput, 0, append(arriving, decide)...)
	chain("arrived", nftables.ChainTypeFilter, nftables.ChainHookInput, 10, rejects...)
	return conn.Flush()
}

const (
	// loopback is the index of lo in every namespace.
	loopback = 1
	// The codes of ICMP's "destination unreachable".
	icmpNetwork, icmpHost, icmpPort = 0, 1, 3
	// confirmed is IPS_CONFIRMED: an earlier packet of the flow has passed.
	confirmed = 1 << 3
)

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func equals(load expr.Any, value []byte) rule { return rule{load, &expr.Cmp{Register: 1, Data: value}} }

func meta(key expr.MetaKey, value uint32) rule {
	return equals(&expr.Meta{Key: key, Register: 1}, native(value))
}

func protocol(number byte) rule {
	return equals(&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, []byte{number})
}

func address(offset uint32, a netip.Addr) rule {
	return equals(&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4}, a.AsSlice())
}

func sourcePort(number uint16) rule      { return portAt(0, number) }
func destinationPort(number uint16) rule { return portAt(2, number) }

func portAt(offset uint32, number uint16) rule {
	return equals(&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: 2}, binary.BigEndian.AppendUint16(nil, number))
}

func ttlBelow(ttl byte) rule {
	return rule{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: ttlOffset, Len: 1},
		&expr.Cmp{Op: expr.CmpOpLt, Register: 1, Data: []byte{ttl}},
	}
}

// firstPacket needs more than the state, since a flow stays new for as long as nobody answers it.
func firstPacket() rule {
	bits := func(key expr.CtKey, mask, want uint32) rule {
		return rule{
			&expr.Ct{Key: key, Register: 1},
			&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: native(mask), Xor: native(0)},
			&expr.Cmp{Register: 1, Data: native(want)},
		}
	}
	return slices.Concat(bits(expr.CtKeySTATE, expr.CtStateBitNEW, expr.CtStateBitNEW), bits(expr.CtKeySTATUS, confirmed, 0))
}

func unreachable(code uint8) rule {
	return rule{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: code}}
}
