package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A few replacements or patches can grow an object exponentially, and the library cannot be cancelled. So kustomize runs
// in a child process, which is this program started again under this name.
const kustomizeRole = "shakedown-kustomize"

// kustomized is what the child process writes to stdout.
type kustomized struct {
	Objects  []builtObject
	Problems strictyaml.Problems
	Error    string
}

type builtObject struct {
	File string
	JSON json.RawMessage
}

func kustomize(ctx context.Context, files *worktree.Tree, dir string) ([]manifest.Object, error) {
	if IsKustomization(dir) {
		dir = path.Dir(dir)
	}
	if _, err := files.Resolve(dir); err != nil {
		return nil, err
	}
	answer, err := runKustomize(ctx, files.Root, dir)
	switch {
	case err != nil:
		return nil, err
	case answer.Problems != nil:
		return nil, answer.Problems
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	var objects []manifest.Object
	for _, built := range answer.Objects {
		found, problems := section{text: built.JSON}.objects(built.File)
		if problems != nil {
			return nil, problems
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func runKustomize(ctx context.Context, root, dir string) (answer kustomized, err error) {
	self, err := os.Executable()
	if err != nil {
		return answer, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, root, dir)
	cmd.Args[0], cmd.Stderr = kustomizeRole, &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &answer)
	}
	switch {
	case err == nil:
		return answer, nil
	case overLimit.Match(stderr.Bytes()):
		return answer, fmt.Errorf("the kustomization takes over %s, or too much memory for its size; make its replacements, patches and bases repeat less", timeLimit)
	}
	return answer, fmt.Errorf("%w: run kustomize: %w: %.1000s", ErrUnavailable, errors.Join(ctx.Err(), err), &stderr)
}

func kustomizeMain(root, dir string) (exitCode int) {
	var input atomic.Int64
	go enforceLimits(&input)
	// Anything that a library prints goes to stderr, so that stdout holds only the JSON.
	stdout := os.Stdout
	os.Stdout = os.Stderr
	files, err := worktree.Open(context.Background(), root)
	if err == nil {
		var answer kustomized
		if answer.Objects, err = build(files, dir, &input); err != nil && !errors.As(err, &answer.Problems) {
			answer.Error = err.Error()
		}
		err = json.NewEncoder(stdout).Encode(answer)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// enforceLimits exits the process if it uses too much memory or time. It polls because macOS does not enforce memory
// limits. The limit grows with the input, so that a small file is refused quickly.
func enforceLimits(input *atomic.Int64) {
	debug.SetGCPercent(100) // memory is measured at each collection, whatever GOGC says
	live, started := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, time.Now()
	for range time.Tick(5 * time.Millisecond) {
		allowed := min(kustomizeMemory+kustomizeMemoryPerByte*input.Load(), memoryLimit)
		metrics.Read(live)
		if live[0].Value.Uint64() > uint64(allowed) || time.Since(started) > timeLimit {
			fmt.Fprintln(os.Stderr, "fatal error: out of memory or time")
			os.Exit(1)
		}
	}
}
