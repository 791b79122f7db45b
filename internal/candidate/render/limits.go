package render

import (
	"fmt"
	"os"
	"regexp"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// Limits on the work that a small input can cause. They are far above real use.
const (
	// MaxSize bounds a manifest, and all that one chart or kustomization renders.
	MaxSize = 16 << 20
	// timeLimit and memoryLimit are for one run of Helm or kustomize.
	timeLimit   = time.Minute
	memoryLimit = 1 << 30
	// Below memoryLimit, kustomize may hold this much, and more for each byte that it has read.
	kustomizeMemory, kustomizeMemoryPerByte = 100 << 20, 100
	// maxCopied bounds the copy operations of one JSON patch, each of which can double its object.
	maxCopied = 256 << 10
	// maxObject is the largest request that Kubernetes takes.
	maxObject = 3 << 20
	// maxReads bounds how often a kustomization uses one file. Overlays that each use the next twice double it at every level.
	maxReads = 500
)

// The child process is dispatched here and not in main, so that it works in every program that loads a project.
func init() {
	// The library keeps this limit in a global, which also reaches the patches that kustomize applies.
	jsonpatch.AccumulatedCopySizeLimit = maxCopied
	if len(os.Args) == 3 && os.Args[0] == kustomizeRole {
		os.Exit(kustomizeMain(os.Args[1], os.Args[2]))
	}
}

var errCopies = fmt.Errorf("the copy operations of a JSON patch are over the limit of %d KiB; copy less", maxCopied>>10)

// overLimit matches what a Go program prints when it runs out of memory.
var overLimit = regexp.MustCompile(`(?m)^(fatal error|runtime).*(out of memory|cannot allocate memory|stack overflow)`)
