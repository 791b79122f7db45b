//go:build bare

package bare

import "testing"

func TestREADME(t *testing.T) {
	r := newRoot(t)
	r.must("git clone --quiet /origin /root/shakedown")
	for _, target := range []string{"demo", "test"} {
		t.Run(target, func(t *testing.T) { root{t, r.dir}.must("make -C /root/shakedown " + target) })
	}
}
