//go:build real

package fault

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func (b *bench) withPeers() (first, second kube.Pod) {
	b.apply(objects(b.T, "testdata/peers.yaml")...)
	first, _ = b.Namespace.Pod("peers-0")
	second, _ = b.Namespace.Pod("peers-1")
	b.reaches(first, urlOf(second, "/lamp"))
	b.reaches(second, "http://app:8080/lamp")
	return first, second
}

func (b *bench) reaches(from kube.Pod, url string) {
	b.Helper()
	b.until(url, func() bool { got, _ := b.get(urlOf(from, "/call?"+url), 2*time.Second); return got == "0" })
}

func (b *bench) partition(id string, target scenarios.Workload, pod, from, direction string) Plan {
	b.Helper()
	p, err := Prepare(b.ctx, b.Env, scenarios.Fault{Kind: scenarios.Partition, Target: target, From: []string{from}, Direction: direction}, id, Choice{Pod: pod})
	must(b.T, err)
	must(b.T, Inject(b.ctx, b.Env, p))
	return p
}

func (b *bench) wantDelivered(proof evidence.Proof, in, out int) {
	b.Helper()
	if !proof.Facts["delivered_in"].Equal(field.Int(in)) || !proof.Facts["delivered_out"].Equal(field.Int(out)) {
		b.Fatalf("want %d delivered in and %d out, got %v", in, out, proof.Facts)
	}
}

// The victim's connections to the other side are open already, one of them through a Service.
func partitionCutsOnlyItsTwoSides(b *bench) {
	first, second := b.withPeers()
	b.expectAt(urlOf(second, "/idle?app:8080"), "<nil>")
	p := b.partition("p", peers, second.Name, app.String(), scenarios.BothWays)
	b.expectSilence(urlOf(second, "/call?http://app:8080/lamp"))
	b.expectSilence(urlOf(b.pod(), "/call?"+urlOf(second, "/lamp")))
	b.reaches(first, "http://app:8080/lamp")
	b.reaches(second, urlOf(first, "/lamp"))
	b.expectAt(urlOf(second, "/call"), "42")
	b.wantDelivered(b.prove("confirm", Confirm, p, ""), 0, 0)
	b.until("TCP's keep-alives to notice", func() bool {
		must(b.T, Renew(b.ctx, b.Env, p))
		got, _ := b.get(urlOf(second, "/idle"), time.Minute)
		return strings.Contains(got, "timed out")
	})

	// A pod that joins the other side is cut off too.
	old := b.pod().UID
	must(b.T, b.pods().Delete(b.ctx, b.pod().Name, metav1.DeleteOptions{}))
	b.until("a new pod", func() bool {
		must(b.T, Renew(b.ctx, b.Env, p))
		return len(b.Namespace.Pods(app)) == 1 && b.pod().UID != old && b.pod().Ready()
	})
	b.reaches(b.pod(), urlOf(first, "/lamp"))
	b.expectSilence(urlOf(b.pod(), "/call?"+urlOf(second, "/lamp")))

	b.wantDelivered(b.prove("restore", Restore, p, ""), 1, 1)
	b.reaches(b.pod(), urlOf(second, "/lamp"))
}

func partitionHasADirectionAndALease(b *bench) {
	first, second := b.withPeers()
	for direction, delivered := range map[string][2]int{scenarios.Inbound: {0, 1}, scenarios.Outbound: {1, 0}} {
		p := b.partition(direction, peers, first.Name, scenarios.Peers, direction)
		b.expectSilence(urlOf(second, "/call?"+urlOf(first, "/lamp")))
		b.until("the open direction", func() bool {
			facts := b.prove("confirm", Confirm, p, "").Facts
			return facts["delivered_in"].Equal(field.Int(delivered[0])) && facts["delivered_out"].Equal(field.Int(delivered[1]))
		})
		b.wantDelivered(b.prove("restore", Restore, p, ""), 1, 1)
	}
	b.Lease = time.Second
	p := b.partition("leased", peers, first.Name, scenarios.Peers, scenarios.BothWays)
	b.reaches(second, urlOf(first, "/lamp"))
	b.prove("restore after the lease", Restore, p, verdict.FaultLapsed)
}
