//go:build storm && linux

// Package storm runs sound and broken builds while it kills, stalls and restarts the harness's own programs at seeded
// random moments. A broken build must never pass, a sound one never fail, and nothing may be left after `recover`.
package storm

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

var (
	seed = flag.Uint64("seed", 1, "decides every run's build and blows")
	runs = flag.Int("runs", 20, "how many runs are disturbed")
	calm = flag.Int("calm", 4, "how many runs are left alone")
)

// mostInconclusive is the share of undisturbed experiments that may give no answer.
const mostInconclusive = 0.01

// A tally counts experiments.
type tally struct{ right, inconclusive, wrong, blows int }

func (t tally) share() float64 {
	return float64(t.inconclusive) / float64(max(1, t.right+t.inconclusive+t.wrong))
}

func (t tally) String() string {
	return fmt.Sprintf("%d experiments and %d blows: %d right, %d wrong, %d inconclusive (%.1f%%)",
		t.right+t.inconclusive+t.wrong, t.blows, t.right, t.wrong, t.inconclusive, 100*t.share())
}

// TestStorm keeps one installation throughout, so each run meets whatever the earlier ones have left.
func TestStorm(t *testing.T) {
	i := harness.New(t)
	var undisturbed, disturbed tally
	// The first run builds the image and starts the rig, which would take up most of the time in which blows fall.
	i.Run(t, "up", "--provider", "native").Exits(0)
	i.Qualify(t, harness.Relay(t, "baseline"), "--draft").Exits(0)
	for n := 1; n <= *calm; n++ {
		t.Run(fmt.Sprint("calm-", n), func(t *testing.T) { play(t, i, draw(*seed, -n, true), &undisturbed) })
	}
	for n := 1; n <= *runs; n++ {
		t.Run(fmt.Sprint("run-", n), func(t *testing.T) { play(t, i, draw(*seed, n, false), &disturbed) })
	}
	fmt.Printf("\nseed %d\nundisturbed: %s\ndisturbed:   %s\n", *seed, undisturbed, disturbed)
	if undisturbed.share() >= mostInconclusive {
		t.Errorf("with no disturbance, fewer than %g%% may be inconclusive", 100*mostInconclusive)
	}
}

func play(t *testing.T, i *harness.Installation, p plan, sum *tally) {
	kubeconfig := i.Run(t, "up", "--provider", "native").Exits(0).Await(`Kubeconfig: +(.+)`)[1]
	t.Logf("broken: %t; %v", p.broken, p.blows)
	command := i.Qualify(t, p.build(t), "--draft", "--parallel", fmt.Sprint(experimentsInRun))
	var falling sync.WaitGroup
	var hits atomic.Int32
	for _, b := range p.blows {
		falling.Go(func() {
			if time.Sleep(b.at); b.strike(i) {
				hits.Add(1)
			}
		})
	}
	falling.Wait()
	own := judge(t, p, command.Finish().Summary())
	own.blows = int(hits.Load())
	t.Log(own, command.Summary().Codes)
	*sum = tally{sum.right + own.right, sum.inconclusive + own.inconclusive, sum.wrong + own.wrong, sum.blows + own.blows}
	if t.Failed() {
		keep(t, i, command.Summary().Run)
	}
	recoverAll(t, i, kubeconfig)
}

// judge counts an experiment that never began as inconclusive.
func judge(t *testing.T, p plan, summary api.Summary) (own tally) {
	right, wrong := verdict.Passed, verdict.Failed
	if p.broken {
		right, wrong = wrong, right
	}
	if summary.Verdict != right && summary.Verdict != verdict.Inconclusive {
		t.Errorf("want the run %s or inconclusive, got %s: %v", right, summary.Verdict, summary.Codes)
	}
	for _, s := range summary.Scenarios {
		switch s.Verdict {
		case right:
			own.right++
		case wrong:
			own.wrong++
			t.Errorf("%s %s: %v", s.Name, s.Verdict, s.Findings)
		}
	}
	own.inconclusive = experimentsInRun - own.right - own.wrong
	return own
}

// keep saves the files of a run with a miss, since the same seed gives the same blows but not the same race.
func keep(t *testing.T, i *harness.Installation, run string) {
	dir := filepath.Join(harness.Root(), "out", "storm", run)
	harness.Must(t, os.CopyFS(dir, os.DirFS(i.Path("runs", run))))
	t.Log("its files are in", dir)
}

// recoverAll does what `recover` tells a person to, and then asks the cluster itself what is left.
func recoverAll(t *testing.T, i *harness.Installation, kubeconfig string) {
	i.Run(t, "recover").Exits(0)
	unfinished, _ := filepath.Glob(i.Path("unfinished", "*"))
	for _, run := range unfinished {
		i.Run(t, "recover", filepath.Base(run)).Exits(0)
	}
	if left := i.Run(t, "recover").Exits(0).Out(); left != "Nothing is unfinished.\n" {
		t.Errorf("after recovery: %s", left)
	}
	if i.Daemon("kube-apiserver") == 0 {
		return
	}
	client := kubernetes.NewForConfigOrDie(clustertest.ConfigOf(t, cluster.Cluster{Kubeconfig: kubeconfig}))
	namespaces, err := client.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{LabelSelector: label.Run})
	harness.Must(t, err)
	for _, namespace := range namespaces.Items {
		t.Errorf("namespace %s is left", namespace.Name)
	}
}
