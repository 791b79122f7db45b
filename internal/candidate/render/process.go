package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/compose"
	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// A few replacements, patches or template calls can grow without end, and the libraries cannot be cancelled. So they run
// in a child process, which is this program started again under this name.
const childRole = "shakedown-render"

// A job is what the child process reads from stdin.
type job struct {
	Root, Namespace string
	Source          scenarios.Source
	// Chart is a copy of the source's chart, with its dependencies.
	Chart string
}

// An answer is what the child process writes to stdout.
type answer struct {
	Objects  []builtObject
	Problems strictyaml.Problems
	Error    string
}

type builtObject struct {
	File   string
	JSON   json.RawMessage
	Traits manifest.Traits
}

// overLimit matches what a Go program prints when it runs out of memory.
var overLimit = regexp.MustCompile(`(?m)^(fatal error|runtime).*(out of memory|cannot allocate memory|stack overflow)`)

// run does the job in a child process. tooCostly is the error for one that passes a limit.
func (j job) run(ctx context.Context, tooCostly error) (objects []manifest.Object, _ error) {
	self, err := os.Executable()
	input, encodeErr := json.Marshal(j)
	if err := errors.Join(err, encodeErr); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	var stderr bytes.Buffer
	var got answer
	cmd := exec.CommandContext(ctx, self)
	cmd.Args[0], cmd.Stdin, cmd.Stderr = childRole, bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &got)
	}
	switch {
	case err != nil && overLimit.Match(stderr.Bytes()):
		return nil, tooCostly
	case err != nil:
		return nil, fmt.Errorf("%w: %w: %.1000s", ErrUnavailable, errors.Join(ctx.Err(), err), &stderr)
	case got.Problems != nil:
		return nil, got.Problems
	case got.Error != "":
		return nil, errors.New(got.Error)
	}
	for _, built := range got.Objects {
		found, problems := section{text: built.JSON}.objects(built.File)
		if problems != nil {
			return nil, problems
		}
		for _, o := range found {
			o.Traits = built.Traits
			objects = append(objects, o)
		}
	}
	return objects, nil
}

func childMain() error {
	var input atomic.Int64
	go enforceLimits(&input)
	// Polling would be too late for one huge allocation. macOS accepts this limit, and ignores it.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryLimit * 3 / 2, Max: memoryLimit * 3 / 2})
	// Anything that a library prints goes to stderr, so that stdout holds only the JSON.
	stdout := os.Stdout
	os.Stdout = os.Stderr
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	files, err := worktree.Open(context.Background(), j.Root)
	if err != nil {
		return err
	}
	var result answer
	if result.Objects, err = j.build(files, &input); err != nil && !errors.As(err, &result.Problems) {
		result.Error = err.Error()
	}
	return json.NewEncoder(stdout).Encode(result)
}

func (j job) build(files *worktree.Tree, input *atomic.Int64) ([]builtObject, error) {
	switch {
	case j.Source.Helm != nil:
		input.Store(MaxSize) // a chart may use all of the memory
		return encode(renderChart(files, j.Chart, *j.Source.Helm, j.Namespace))
	case j.Source.Compose != nil:
		return encode(compose.Objects(context.Background(), files, *j.Source.Compose))
	}
	return buildKustomization(files, j.Source.Kustomize, input)
}

func encode(objects []manifest.Object, err error) (built []builtObject, _ error) {
	for _, o := range objects {
		text, encodeErr := o.MarshalJSON()
		built, err = append(built, builtObject{o.File, text, o.Traits}), cmp.Or(err, encodeErr)
	}
	return built, err
}

// enforceLimits exits the process if it uses too much memory or time. It polls because macOS does not enforce memory
// limits. The limit grows with the input, so that a small file is refused quickly.
func enforceLimits(input *atomic.Int64) {
	debug.SetGCPercent(100)           // memory is measured at each collection, whatever GOGC says
	debug.SetMemoryLimit(memoryLimit) // garbage must not count against the hard limit
	live, started := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, time.Now()
	for range time.Tick(5 * time.Millisecond) {
		allowed := min(baseMemory+memoryPerByte*input.Load(), memoryLimit)
		metrics.Read(live)
		if live[0].Value.Uint64() > uint64(allowed) || time.Since(started) > timeLimit {
			fmt.Fprintln(os.Stderr, "fatal error: out of memory or time")
			os.Exit(1)
		}
	}
}
