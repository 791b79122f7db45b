package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Run is one attempt at one commit, and its directory.
type Run struct {
	*stored
	machine *Machine

	loaded  lazy[*project.Loaded]
	box     lazy[*sandbox.Sandbox]
	client  lazy[*kube.Client]
	working locks
	// stagesBegan holds the time of each stage's first attempt in this process.
	stagesBegan sync.Map

	mu       sync.Mutex
	sessions map[string]*experiment.Session
}

// source is the pristine checkout. The contract is read from it, and no command of the candidate ever sees it.
func (r *Run) source() string { return r.Path("work", "source") }

func (r *Run) project(ctx context.Context) (*project.Loaded, error) {
	return r.loaded.get(func() (*project.Loaded, error) {
		loaded, err := project.Load(ctx, filepath.Join(r.source(), r.Request.Dir))
		if err == nil && loaded.Contract.Digest() != r.Request.Contract {
			return nil, verdict.Found(verdict.ContractChanged, "this worker reads another contract from the commit than the one that was requested")
		}
		return loaded, err
	})
}

// scratch makes a checkout for one stage, so that nothing one command leaves can reach the next stage.
func (r *Run) scratch(ctx context.Context, stage evidence.StageName) (string, error) {
	dir := r.Path("work", string(stage))
	_, err := git.Checkout(ctx, r.source(), r.Request.Commit, dir)
	return dir, err
}

// once keeps a stage's outcome. If it is lost on its way to Temporal, the retry must not give a red
// test another chance.
func (r *Run) once(ctx context.Context, stage evidence.StageName, work func() (api.StageResult, error)) (api.StageResult, error) {
	defer r.working.lock(string(stage))()
	path := r.Path("stages", string(stage)+".json")
	check, done, err := disk.Load[api.StageResult](path)
	if done || err != nil {
		return check, err
	}
	check, err = work()
	if finding, known := verdict.AsFinding(err); ctx.Err() != nil {
		return check, ctx.Err()
	} else if known {
		check.Findings = append(check.Findings, finding)
	} else if err != nil {
		return check, err
	}
	check.Findings = bounded(check.Findings)
	if check.Findings.Verdict() == verdict.Failed {
		if err := r.RecordAttempt(verdict.Failed, check.Findings.Codes()); err != nil {
			return check, err
		}
	}
	return check, disk.Save(path, check)
}

// bounded keeps a stage's findings fit for workflow history, and says what it left out.
func bounded(findings verdict.Findings) verdict.Findings {
	const most = 30
	if len(findings) <= most {
		return findings
	}
	return append(findings[:most:most], verdict.Found(findings[most:].Decisive().Code, "and %d more", len(findings)-most))
}

func (r *Run) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, session := range r.sessions {
		session.Close()
		delete(r.sessions, name)
	}
}

// need reads what an earlier stage must have saved.
func need[T any](r *Run, name string) (T, error) {
	value, found, err := disk.Load[T](r.Path(name))
	if err == nil && !found {
		err = fmt.Errorf("%s is missing", r.Path(name))
	}
	return value, err
}

// lazy makes a value once, and tries again after an error.
type lazy[T comparable] struct {
	mu    sync.Mutex
	value T
}

func (l *lazy[T]) get(create func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var none T
	if l.value == none {
		value, err := create()
		if err != nil {
			return none, err
		}
		l.value = value
	}
	return l.value, nil
}

// locks keep a retry from working beside the attempt that Temporal has given up on.
type locks struct{ byName sync.Map }

func (l *locks) lock(name string) (unlock func()) {
	stored, _ := l.byName.LoadOrStore(name, &sync.Mutex{})
	mu := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

type stored = store.Run
