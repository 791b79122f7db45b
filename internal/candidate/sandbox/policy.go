package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var errRefused = errors.New("this machine, link-local addresses and the harness's own services are out of bounds")

// reserved holds "this network", and the cloud metadata services that are not link-local.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.100.100.200/32"),
	netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("fd00:ec2::/32"),
	netip.MustParsePrefix("fd20:ce::254/128"),
}

// containerBridge matches interfaces whose whole network is on this machine: a Temporal or a cluster
// in Docker answers there, whatever ports it publishes.
var containerBridge = regexp.MustCompile(`^(docker|br-|podman|cni|virbr|lxcbr|lxdbr)`)

// numericHost matches spellings such as 2130706433 and 0x7f.1, which some proxies read as addresses.
var numericHost = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

// A policy decides where a confined command may connect.
type policy struct {
	denied []string
	lookup func(ctx context.Context, network, name string) ([]netip.Addr, error)
	local  func() ([]netip.Prefix, error)
}

// resolve returns a host's addresses, or errRefused if any of them is forbidden. It caches nothing, because a
// cluster's bridge may appear while a command runs.
func (p policy) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	name = hostName(name)
	refused := fmt.Errorf("%s: %w", name, errRefused)
	if _, err := netip.ParseAddr(name); err != nil && numericHost.MatchString(name) {
		return nil, refused
	}
	if name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return nil, refused
	}
	forbidden, err := p.local()
	if err != nil {
		return nil, errors.Join(refused, err)
	}
	for _, denied := range p.denied {
		denied = hostName(denied)
		if denied == name {
			return nil, refused
		}
		addresses, err := p.lookup(ctx, "ip", denied)
		if dns, ok := errors.AsType[*net.DNSError](err); ok && !dns.IsNotFound {
			return nil, errors.Join(refused, err) // Not knowing where it is, we cannot tell that this is elsewhere.
		}
		for _, ip := range addresses {
			forbidden = append(forbidden, netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()))
		}
	}
	addresses, err := p.lookup(ctx, "ip", name)
	if err != nil {
		return nil, err
	}
	for i, ip := range addresses {
		ip = ip.Unmap().WithZone("")
		if !ip.IsGlobalUnicast() || slices.ContainsFunc(slices.Concat(reserved, forbidden), func(n netip.Prefix) bool { return n.Contains(ip) }) {
			return nil, refused
		}
		addresses[i] = ip
	}
	return addresses, nil
}

// hostName reduces "host" or "host:port" to one spelling of the host.
func hostName(address string) string {
	if name, _, err := net.SplitHostPort(address); err == nil {
		address = name
	}
	return strings.TrimSuffix(strings.ToLower(address), ".")
}

// localNetworks lists this machine's addresses, and the networks of its containers.
func localNetworks() ([]netip.Prefix, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var networks []netip.Prefix
	for _, device := range interfaces {
		addresses, err := device.Addrs()
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			network, err := netip.ParsePrefix(address.String())
			if err != nil {
				return nil, err
			}
			if !containerBridge.MatchString(device.Name) {
				network = netip.PrefixFrom(network.Addr(), network.Addr().BitLen())
			}
			networks = append(networks, network)
		}
	}
	return networks, nil
}
