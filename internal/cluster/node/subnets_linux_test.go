package node

import (
	"fmt"
	"testing"
)

func TestSubnetsLastForAnyNumberOfNamespaces(t *testing.T) {
	all := &subnets{number: map[string]int{}}
	staying, last := all.take("kube-system"), all.take("first")
	all.free("first")
	for n := range 3 * subnetCount {
		name := fmt.Sprint(n)
		subnet := all.take(name)
		if !pods.Contains(subnet.Addr()) || subnet == staying || subnet == last || all.take(name) != subnet {
			t.Fatalf("namespace %d got %s, beside %s and after %s", n, subnet, staying, last)
		}
		last = subnet
		all.free(name)
	}
	for n := range subnetCount - 1 {
		all.take(fmt.Sprint(n))
	}
	if subnet := all.take("one too many"); subnet.IsValid() {
		t.Errorf("want no subnet to be shared, got %s", subnet)
	}
}
