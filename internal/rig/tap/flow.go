//go:build linux

package tap

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/model/network"
)

// A Flow is a connection or a stream of datagrams, as its first packet shows it.
type Flow struct {
	// Protocol is empty for one that has no ports.
	Protocol string
	From, To netip.AddrPort
	TTL      uint8

	// Sequence is the number in a SYN. Unlike the addresses, it is the same at both ends and tells connections apart.
	Sequence uint32

	// opens is whether the packet is a SYN.
	opens bool
}

// Offsets in an IPv4 header.
const (
	ttlOffset         = 8
	protocolOffset    = 9
	sourceOffset      = 12
	destinationOffset = 16
)

// headersSize covers an IPv4 header and a TCP header, both with the most options.
const headersSize = 120

var protocols = map[byte]string{unix.IPPROTO_TCP: network.TCP, unix.IPPROTO_UDP: network.UDP, unix.IPPROTO_SCTP: network.SCTP}

// parseFlow reads an IPv4 packet. Connection tracking has put its fragments together.
func parseFlow(packet []byte) (flow Flow, ok bool) {
	if len(packet) < 20 || len(packet) < int(packet[0]&0xf)*4+4 {
		return flow, false
	}
	segment := packet[packet[0]&0xf*4:]
	flow.Protocol, flow.TTL = protocols[packet[protocolOffset]], packet[ttlOffset]
	var from, to uint16
	if flow.Protocol != "" {
		from, to = binary.BigEndian.Uint16(segment), binary.BigEndian.Uint16(segment[2:])
	}
	flow.From = netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[sourceOffset:])), from)
	flow.To = netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[destinationOffset:])), to)
	if flow.Protocol == network.TCP && len(segment) >= 14 {
		const syn, ack = 0x02, 0x10
		flow.opens, flow.Sequence = segment[13]&(syn|ack) == syn, binary.BigEndian.Uint32(segment[4:])
	}
	return flow, true
}
