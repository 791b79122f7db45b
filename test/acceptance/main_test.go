//go:build real

// Package acceptance holds the tests that run the whole program against a real Temporal and a real cluster.
package acceptance

import (
	"flag"
	"os"
	"sync"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/k3d/dockertest"
	"github.com/shakedown/shakedown/test/harness"
)

func TestMain(m *testing.M) {
	// A test that waits for its lane holds one of these places.
	if err := flag.Set("test.parallel", "100"); err != nil {
		panic(err)
	}
	os.Exit(dockertest.Run(func() int { return harness.Run(m.Run) }))
}

// A lane runs its tests one at a time, beside the other lane: they mostly wait. A test that joins
// none has the machine to itself.
type lane struct{ sync.Mutex }

// The tests of one lane share the warm installation, and those of the other make their own.
var shared, own lane

func (l *lane) join(t *testing.T) {
	t.Parallel()
	l.Lock()
	t.Cleanup(l.Unlock)
}
