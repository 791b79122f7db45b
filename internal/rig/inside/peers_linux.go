package inside

import (
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"

	"github.com/shakedown/shakedown/internal/rig"
)

// Peers returns the addresses with which the pod has had TCP traffic, and how long ago. It needs no privilege.
func Peers() (rig.Peers, error) {
	peers := rig.Peers{}
	note := func(ip []byte, ago time.Duration) {
		address, ok := netip.AddrFromSlice(ip)
		if last, known := peers[address.Unmap()]; ok && (!known || ago < last) {
			peers[address.Unmap()] = ago
		}
	}
	// The open ones come first, so that a connection that closes in between is still found.
	if err := openConnections(note); err != nil {
		return nil, fmt.Errorf("list the open connections: %w", err)
	}
	if err := closedConnections(note); err != nil {
		return nil, fmt.Errorf("list the closed connections: %w", err)
	}
	return peers, nil
}

func openConnections(note func(ip []byte, ago time.Duration)) error {
	for _, family := range []uint8{syscall.AF_INET, syscall.AF_INET6} {
		sockets, err := netlink.SocketDiagTCPInfo(family)
		if err != nil {
			return err
		}
		for _, socket := range sockets {
			if info := socket.TCPInfo; info != nil && info.State != netlink.TCP_LISTEN {
				note(socket.InetDiagMsg.ID.Destination, time.Duration(min(info.Last_data_recv, info.Last_data_sent))*time.Millisecond)
			}
		}
	}
	return nil
}

// From linux/tcp_metrics.h.
const (
	metricsVersion, metricsGet           = 1, 1
	metricsIPv4, metricsIPv6, metricsAge = 1, 2, 3
)

// closedConnections reads the kernel's cache of TCP metrics, as `ip tcp_metrics` does. It has an entry for
// each peer, which is stamped whenever a connection with that peer closes.
func closedConnections(note func(ip []byte, ago time.Duration)) error {
	family, err := netlink.GenlFamilyGet("tcp_metrics")
	if err != nil {
		return err
	}
	request := nl.NewNetlinkRequest(int(family.ID), syscall.NLM_F_DUMP)
	request.AddRawData([]byte{metricsGet, metricsVersion, 0, 0})
	entries, err := request.Execute(syscall.NETLINK_GENERIC, 0)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		attributes, err := nl.ParseRouteAttrAsMap(entry[nl.SizeofGenlmsg:])
		if err != nil {
			return err
		}
		ago := time.Duration(nl.NativeEndian().Uint64(attributes[metricsAge].Value)) * time.Millisecond
		note(attributes[metricsIPv4].Value, ago)
		note(attributes[metricsIPv6].Value, ago)
	}
	return nil
}
