//go:build linux

package tap

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"testing"

	"github.com/shakedown/shakedown/internal/model/network"
)

// packet goes from 10.42.0.5 to 10.43.0.1 with a time to live of 64. All of its parts are in hexadecimal.
func packet(protocol, options, payload string) []byte {
	bytes, _ := hex.DecodeString(fmt.Sprintf("4%x0000000000400040%s00000a2a00050a2b0001%s%s", 5+len(options)/8, protocol, options, payload))
	return bytes
}

// The ports are 40000 and 80, and the segment's sequence number is 7.
const ports = "9c400050"

func segment(flags string) string { return ports + "000000070000000050" + flags + "ffff00000000" }

func TestParseFlow(t *testing.T) {
	flow := func(protocol string, opens bool, sequence uint32) Flow {
		return Flow{Protocol: protocol, From: netip.MustParseAddrPort("10.42.0.5:40000"), To: netip.MustParseAddrPort("10.43.0.1:80"), TTL: 64, opens: opens, Sequence: sequence}
	}
	for name, c := range map[string]struct {
		packet []byte
		want   Flow
	}{
		"a SYN":             {packet("06", "", segment("02")), flow(network.TCP, true, 7)},
		"a SYN with ECN":    {packet("06", "", segment("c2")), flow(network.TCP, true, 7)},
		"after IP options":  {packet("06", "01010100", segment("02")), flow(network.TCP, true, 7)},
		"a SYN's answer":    {packet("06", "", segment("12")), flow(network.TCP, false, 7)},
		"a short segment":   {packet("06", "", ports), flow(network.TCP, false, 0)},
		"a datagram":        {packet("11", "", ports+"00080000"), flow(network.UDP, false, 0)},
		"a ping":            {packet("01", "", "0800f7ff"), Flow{From: netip.MustParseAddrPort("10.42.0.5:0"), To: netip.MustParseAddrPort("10.43.0.1:0"), TTL: 64}},
		"no room for ports": {packet("06", "01010100", "9c40"), Flow{}},
		"nothing":           {nil, Flow{}},
	} {
		if got, ok := parseFlow(c.packet); got != c.want || ok != (c.want != Flow{}) {
			t.Errorf("%s: want %+v, got %+v and %t", name, c.want, got, ok)
		}
	}
}

func FuzzParseFlow(f *testing.F) {
	f.Add(packet("06", "01010100", segment("02")))
	f.Add(packet("11", "", ports))
	f.Fuzz(func(t *testing.T, packet []byte) {
		// The queue copies only the headers.
		whole, ok := parseFlow(packet)
		headers, _ := parseFlow(packet[:min(len(packet), headersSize)])
		if whole != headers || ok != whole.From.IsValid() || whole.opens && whole.Protocol != network.TCP {
			t.Errorf("got %+v and %t, and from the headers %+v", whole, ok, headers)
		}
	})
}
