package retention

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

// An installation is pruned of all that may go, an hour from now.
type installation struct {
	Pruner
	t *testing.T
}

func install(t *testing.T) *installation {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	s, err := store.Open(home.Home{Dir: t.TempDir()})
	require.NoError(t, err)
	return &installation{t: t, Pruner: Pruner{Store: s, Clusters: provision.New(s, io.Discard), InUse: InUse{}, Now: time.Now().Add(time.Hour)}}
}

func (i *installation) begin(id string, request api.Request, files ...string) *store.Run {
	require.NoError(i.t, i.Store.Claim(store.Claim{Run: id, Request: request, Started: time.Now()}))
	run, err := i.Store.Lookup(id)
	require.NoError(i.t, err)
	for _, file := range append(files, "logs/ci.log") {
		require.NoError(i.t, disk.Write(run.Path(file), []byte("text")))
	}
	return run
}

func (i *installation) finish(id string, request api.Request, files ...string) *store.Run {
	run := i.begin(id, request, files...)
	require.NoError(i.t, run.Finish())
	return run
}

func (i *installation) prune() {
	_, err := i.All(i.t.Context())
	require.NoError(i.t, err)
}

func TestOldRunsKeepTheirEvidenceAndOpenJournals(t *testing.T) {
	i := install(t)
	unfinished := i.begin("unfinished", api.Request{})
	signed := i.finish("signed", api.Request{}, store.EvidenceFile, store.FoundPath("lost"), "report.html")
	unsigned := i.finish("unsigned", api.Request{})
	discarded := i.finish("discarded", api.Request{}, "journals/discarded.slow.json")
	reporting := i.finish("reporting", api.Request{}, store.EvidenceFile)
	newest := i.finish("newest", api.Request{}, store.EvidenceFile)
	require.NoError(t, disk.Write(i.Store.Home.Path("runs", "notes", "mine.txt"), nil))
	i.Runs, i.InUse["reporting"] = 1, true
	i.prune()

	staying := []string{
		unfinished.Path("logs/ci.log"), reporting.Path("logs/ci.log"), newest.Path("logs/ci.log"),
		discarded.Path("journals/discarded.slow.json"), i.Store.Home.Path("runs", "notes", "mine.txt"), i.Store.Home.Path("keys", "journal.key"),
	}
	for _, path := range append(staying, signed.Path(store.EvidenceFile), signed.Path(store.FoundPath("lost"))) {
		require.FileExists(t, path)
	}
	require.NoDirExists(t, unsigned.Path())
	require.NoDirExists(t, signed.Path("logs"))
	require.NoFileExists(t, signed.Path("report.html"))
	_, err := i.Store.Lookup("signed")
	require.NoError(t, err)

	i.Evidence = 2 * time.Hour
	i.prune()
	require.FileExists(t, signed.Path(store.EvidenceFile))
	i.Evidence = time.Minute
	i.prune()
	require.NoDirExists(t, signed.Path())
	for _, path := range staying {
		require.FileExists(t, path)
	}
}

func TestPruningErasesNoFailureAndNoPartOfAStreak(t *testing.T) {
	i := install(t)
	attempt := func(id string, draft bool, v verdict.Verdict) *store.Run {
		run := i.finish(id, api.Request{Contract: "sha256:c", Draft: draft}, store.EvidenceFile)
		require.NoError(t, run.Checkout().Save(store.Checkout{}))
		require.NoError(t, run.RecordAttempt(v, nil))
		return run
	}
	remembered := func(by *store.Run) (runs []string) {
		i.prune()
		attempts, err := by.EarlierAttempts()
		require.NoError(t, err)
		for _, a := range attempts {
			runs = append(runs, a.Run)
		}
		return runs
	}
	attempt("failed-draft", true, verdict.Failed)
	attempt("failed", false, verdict.Failed)
	attempt("passed-draft", true, verdict.Passed)
	attempt("passed", false, verdict.Passed)
	i.Runs = 1
	require.Equal(t, []string{"failed-draft", "failed", "passed"}, remembered(attempt("next", false, verdict.Passed)))
	i.Now = i.Now.Add(judge.Remembered)
	require.Equal(t, []string{"failed-draft", "failed"}, remembered(attempt("later", false, verdict.Passed)))
}

func TestADraftStaysUntilNoRunCanNeedIt(t *testing.T) {
	i, tree := install(t), t.TempDir()
	drafts := store.Drafts(i.Store.Home)
	commits := map[string]string{}
	for age, name := range []string{"newest", "ran", "queued-again", "not-yet-started"} {
		require.NoError(t, os.WriteFile(filepath.Join(tree, "file"), []byte(name), 0o600))
		commit, err := git.Snapshot(t.Context(), tree, drafts)
		require.NoError(t, err)
		require.NoError(t, os.Chtimes(filepath.Join(drafts, "refs", "drafts", commit), time.Time{}, time.Now().Add(-time.Duration(age+1)*time.Minute)))
		if commits[name] = commit; name != "not-yet-started" {
			i.finish(name, api.Request{Commit: commit}, store.EvidenceFile)
		}
	}
	left := func() (names []string) {
		i.prune()
		for name, commit := range commits {
			if _, err := git.Checkout(t.Context(), drafts, commit, t.TempDir()); err == nil {
				names = append(names, name)
			}
		}
		return names
	}
	i.Runs, i.CacheBytes, i.InUse[commits["queued-again"]] = 10, 1, true
	require.ElementsMatch(t, []string{"newest", "queued-again", "not-yet-started"}, left())
	i.Now = i.Now.Add(draftLasts)
	require.Equal(t, []string{"queued-again"}, left())
	clear(i.InUse)
	require.Empty(t, left())
	require.Zero(t, disk.Size(filepath.Join(drafts, "objects")))
}

func TestALoopWithTheOnlyCopyOfItsWorkStaysForAMonth(t *testing.T) {
	i := install(t)
	dir := func(loop string) string { return i.Store.Home.Path("loops", loop) }
	for _, loop := range []string{"delivered", "undelivered", "running"} {
		require.NoError(t, disk.Write(filepath.Join(dir(loop), "request.json"), nil))
	}
	require.NoError(t, disk.Write(i.Store.DeliveredMark("delivered"), nil))
	i.InUse["running"] = true
	i.prune()
	require.NoDirExists(t, dir("delivered"))
	require.DirExists(t, dir("undelivered"))
	i.Now = i.Now.Add(undeliveredLasts)
	i.prune()
	require.NoDirExists(t, dir("undelivered"))
	require.DirExists(t, dir("running"))
}
