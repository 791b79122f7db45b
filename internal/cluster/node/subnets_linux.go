package node

import (
	"net/netip"
)

// Each Kubernetes namespace has a /24 of this range to itself.
var pods = netip.MustParsePrefix("10.128.0.0/9")

const subnetCount = 1 << (24 - 9)

// subnets hands out the /24s in turn, so that one comes round again long after its last pod and connection have gone.
type subnets struct {
	next   int
	taken  [subnetCount]bool
	number map[string]int
}

// take gives a namespace its subnet. That is invalid if every one is in use.
func (s *subnets) take(namespace string) netip.Prefix {
	number, has := s.number[namespace]
	for tries := 0; !has; tries++ {
		if tries == subnetCount {
			return netip.Prefix{}
		}
		number, has, s.next = s.next, !s.taken[s.next], (s.next+1)%subnetCount
	}
	s.number[namespace], s.taken[number] = number, true
	first := pods.Addr().As4()
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{first[0], first[1] + byte(number>>8), byte(number)}), 24)
}

func (s *subnets) free(namespace string) {
	if number, has := s.number[namespace]; has {
		s.taken[number] = false
		delete(s.number, namespace)
	}
}
