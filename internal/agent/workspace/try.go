package workspace

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Try runs the failing scenario on a commit of the agent's working tree.
type Try func(context.Context, git.Commit) (fixloop.Run, error)

//go:embed try.sh
var tryScript []byte

const maxTryDiff = 16 << 20

// A desk answers an agent's requests for tries. They come as files, so that its sandbox needs no way to reach Temporal.
// The agent may put anything in the box, and so nothing there is followed or waited on.
type desk struct {
	loop *Loop
	task fixloop.Task
	try  Try
	box  *os.Root
	// answered holds the names of the requests that have been dealt with, and tried counts those that became a run.
	answered map[string]bool
	tried    int
}

// offerTries gives the agent's command $SHAKEDOWN_TRY, and answers it until stop is called.
func (l *Loop) offerTries(ctx context.Context, task fixloop.Task, try Try, command *sandbox.Command) (stop func(), _ error) {
	if task.Tries == 0 {
		return func() {}, nil
	}
	dir := l.Path("work", "tries")
	if err := errors.Join(git.RemoveClone(dir), os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "try"), tryScript, 0o755)); err != nil { //nolint:gosec // it is a script
		return nil, err
	}
	box, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	command.Outbox, command.Outputs = dir, map[string]string{"SHAKEDOWN_TRY": "try"}
	command.Env = append(command.Env, "SHAKEDOWN_BASE="+task.Commit)

	d := &desk{loop: l, task: task, try: try, box: box, answered: map[string]bool{}}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() { wait.UntilWithContext(ctx, d.serve, 200*time.Millisecond) })
	return func() {
		cancel()
		serving.Wait()
		_ = box.Close()
	}, nil
}

func (d *desk) serve(ctx context.Context) {
	requests, _ := fs.Glob(d.box.FS(), "*.diff") // the pattern is valid
	for _, name := range requests {
		if d.answered[name] || ctx.Err() != nil {
			continue
		}
		d.answered[name] = true
		code, text, err := d.answer(ctx, name)
		if err != nil {
			code, text = 3, "The scenario did not run: "+d.loop.machine.Secrets().Scrub(err.Error())+"\n"
		}
		if err := d.write(strings.TrimSuffix(name, ".diff")+".answer", fmt.Sprintf("%d\n%s", code, text)); err != nil {
			d.loop.Log(err.Error())
		}
	}
}

func (d *desk) answer(ctx context.Context, name string) (exitCode int, _ string, _ error) {
	if d.tried == d.task.Tries {
		return 0, "", errors.New("no try is left in this attempt")
	}
	diff, err := d.read(name)
	if err != nil {
		return 0, "", err
	}
	commit, err := d.loop.repository().CommitDiff(ctx, d.task.Commit, diff, fmt.Sprintf("A try in attempt %d", d.task.Attempt))
	if err != nil {
		return 0, "", err
	} else if commit.ID == "" {
		return 0, "", errors.New("nothing has changed since the run in the brief")
	}

	d.tried++
	run, err := d.try(ctx, commit)
	switch {
	case err != nil:
		return 0, "", err
	case !run.Verified:
		return 0, "", errors.New(run.Headline)
	case run.Verdict == verdict.Passed:
		return 0, fmt.Sprintf("Scenario %s passed in try %d of %d.\n", run.Scenario, run.Try, d.task.Tries), nil
	}
	if exitCode = 3; run.Verdict == verdict.Failed {
		exitCode = 1
	}
	account, err := d.loop.account(ctx, run.Run, run.Commit)
	return exitCode, fmt.Sprintf("This was try %d of %d.\n%s", run.Try, d.task.Tries, account), err
}

func (d *desk) read(name string) (string, error) {
	file, err := d.box.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxTryDiff {
		return "", errors.New("the change must be a file of at most 16 MiB; remove build outputs, or have git ignore them")
	}
	diff, err := io.ReadAll(io.LimitReader(file, maxTryDiff))
	return string(diff), err
}

// write goes by way of a name that the agent cannot guess, and so cannot have prepared.
func (d *desk) write(name, text string) error {
	part := rand.Text()
	return errors.Join(d.box.WriteFile(part, []byte(text), 0o644), d.box.Chmod(part, 0o644), d.box.Rename(part, name))
}
