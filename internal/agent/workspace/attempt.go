package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/agent/disclosure"
	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// AgentLog is the path of the agent's scrubbed output in one attempt.
func (l *Loop) AgentLog(attempt int) string { return l.attemptPath(attempt, "agent.log") }

func (l *Loop) attemptPath(attempt int, name string) string {
	return l.Path(fmt.Sprintf("attempt-%d", attempt), name)
}

func (l *Loop) clone() string { return l.Path("work", "clone") }

// RunAgent gives the agent a clone and a brief, and returns its exit code. An agent that a crash cut
// short starts again in a new clone. One that finished never runs again.
func (l *Loop) RunAgent(ctx context.Context, task fixloop.Task, try Try) (int, error) {
	return store.File[int](l.attemptPath(task.Attempt, "agent.json")).Once(func() (int, error) {
		script, err := agentCommand(l.machine, l.request.Agent)
		if err != nil {
			return 0, err
		}
		box, unset, err := l.agentSandbox(ctx)
		if err != nil {
			return 0, err
		}
		account, err := l.account(ctx, task.Run, task.Commit)
		if err != nil {
			return 0, err
		}
		brief := fixloop.Brief(task, l.request.Attempts, account)
		if err := disk.Write(l.attemptPath(task.Attempt, "brief.txt"), []byte(brief)); err != nil {
			return 0, err
		}
		if err := l.repository().Clone(ctx, task.Commit, l.clone()); err != nil {
			return 0, err
		}
		log := &store.LogStream{File: store.LogFile{Path: l.AgentLog(task.Attempt), Secrets: l.machine.Secrets()}}
		defer log.Flush()
		fmt.Fprintf(log, "--- attempt %d at %.7s\n", task.Attempt, task.Commit)
		for _, name := range unset {
			fmt.Fprintf(log, "--- agent.env names %s, which is not set for the worker; export it, and start the worker again\n", name)
		}
		command := sandbox.Command{
			Script: script, Checkout: l.clone(), Dir: l.request.First.Dir, Timeout: l.request.Timeout, Output: log,
			Stdin: brief, Files: map[string][]byte{"SHAKEDOWN_BRIEF": []byte(brief)},
			Env: []string{fmt.Sprintf("SHAKEDOWN_ATTEMPT=%d", task.Attempt)},
		}
		stop, err := l.offerTries(ctx, task, try, &command)
		if err != nil {
			return 0, err
		}
		defer stop()
		result, err := box.Run(ctx, command)
		return result.ExitCode, err
	})
}

// account is made on this machine and stays there, since the logs in it must not enter history.
func (l *Loop) account(ctx context.Context, id, commit string) (string, error) {
	run, err := l.machine.Lookup(id)
	if err != nil {
		return "", err
	}
	logs, err := run.Logs()
	if err != nil {
		return "", err
	}
	signed := l.machine.Outcome(id)
	if signed.Commit != commit {
		return "", verdict.Found(verdict.HarnessError, "the evidence of run %s no longer verifies", id)
	}
	var failed []fixloop.Log
	for _, stage := range signed.Stages {
		// The other logs are the pods' own, which may hold payloads.
		ofCommands := slices.Contains([]evidence.StageName{evidence.CI, evidence.Build, evidence.E2E}, stage.Name)
		i := slices.IndexFunc(logs, func(log store.Log) bool { return log.Name == string(stage.Name) })
		if ofCommands && stage.Verdict == verdict.Failed && i >= 0 {
			failed = append(failed, fixloop.Log{Stage: logs[i].Name, Text: l.machine.Secrets().Scrub(logs[i].Text)})
		}
	}
	return fixloop.Account(report.Brief(signed, disclosure.Of(ctx, run, signed)), failed), nil
}

// Commit puts what the agent left on the loop's branch, and compares its contract with the first commit's.
func (l *Loop) Commit(ctx context.Context, task fixloop.Task) (fixloop.Change, error) {
	return store.File[fixloop.Change](l.attemptPath(task.Attempt, "change.json")).Once(func() (fixloop.Change, error) {
		message := fmt.Sprintf("Attempt %d at a fix for %s\n\nA coding agent made this change after run %s\n%s",
			task.Attempt, l.request.First.Project, task.Run, report.Headline(l.machine.Outcome(task.Run)))
		commit, err := l.repository().Capture(ctx, l.clone(), task.Commit, fixloop.Branch(l.id), message)
		if err != nil || commit.ID == "" {
			return fixloop.Change{}, err
		}
		touched, err := l.touched(ctx, commit.ID)
		return fixloop.Change{Commit: commit.ID, Tree: commit.Tree, Touched: touched}, err
	})
}

// touched lists a commit's changes to the contract. It names keys and never values, which the agent chose.
func (l *Loop) touched(ctx context.Context, commit string) (touched []string, err error) {
	before, err := l.load(ctx, l.request.First.Commit)
	if err != nil {
		return nil, err
	}
	after, err := l.load(ctx, commit)
	if problems, invalid := errors.AsType[scenarios.Problems](err); invalid {
		l.Log(problems.Error())
		return []string{l.machine.Secrets().Scrub(fmt.Sprintf("%.100s is no longer valid", problems[0].File))}, nil
	} else if err != nil {
		return nil, err
	}
	if !bytes.Equal(before.Lock, after.Lock) {
		touched = append(touched, contract.LockFile+" changed")
	}
	if before.Contract.Digest() != after.Contract.Digest() {
		const most = 5
		changes := contract.Changed(before.Contract.Terms, after.Contract)
		for _, change := range changes[:min(len(changes), most)] {
			touched = append(touched, l.machine.Secrets().Scrub(change.Sentence()))
		}
		if len(changes) > most {
			touched = append(touched, "and more")
		}
	}
	return touched, nil
}

// load reads a commit as a run will: from a clean checkout, and not from the agent's clone.
func (l *Loop) load(ctx context.Context, commit string) (*project.Loaded, error) {
	dir := l.Path("work", "contract")
	if _, err := git.Checkout(ctx, l.repository().Dir, commit, dir); err != nil {
		return nil, err
	}
	return project.Load(ctx, filepath.Join(dir, l.request.First.Dir))
}
