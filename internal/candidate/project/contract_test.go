package project

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/model/contract"
)

// Every signed lock depends on this. If a new key moves it, give the key a default tag, or leave it zero.
func TestDigestNeverMoves(t *testing.T) {
	const version1 = "sha256:65380a6d31067935c8324ca421739398279fc48cfcecf704f890c12e456444a1"
	const version2 = "sha256:c4ed2a0cce2bf3ec2ab1b2b46423f9aa00fd43fce713bbf775310245ceeb91a8"
	released := treetest.Read(t, "../../../test/release/testdata/v1/project", contract.LockFile)
	for want, lock := range map[string]files{version1: {contract.LockFile: released}, version2: nil} {
		if got := load(t, treetest.New(t, treetest.Shop(), lock)).Contract.Digest(); got != want {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

type edit struct{ file, old, new string }

const slow, worker = "scenarios/slow.yaml", "deploy/worker.yaml"

func TestWhatIsNoChange(t *testing.T) {
	want := load(t, treetest.New(t, treetest.Shop())).Contract
	same := func(name, root string) {
		t.Helper()
		if got := load(t, root).Contract; got.Digest() != want.Digest() {
			t.Errorf("%s changed the digest: %v", name, contract.Diff(want.Terms, got))
		}
	}
	for _, e := range []edit{
		{projectFile, "version: 1", "\ufeff# Shop\n---\nversion: 1"},
		{projectFile, "[deployment/worker]", "\n  - Deploy/worker # ours"},
		{projectFile, "run: make test", "run: \"make test\\n\", timeout: 1800s"},
		{projectFile, "manifests: deploy", "manifests: ./deploy/"},
		{projectFile, "[e2e]", "[e2e/]"},
		{projectFile, `state in ["done", "failed"]`, "|\n      state   in ['done','failed'] // over"},
		{projectFile, "json: {items: 3}", "method: post, json: {items: 3.0}"},
		{slow, "attributes: {latency: 750}", "stream: downstream, toxicity: 1.0, attributes: {jitter: 0, latency: 750}"},
		{slow, "control:", "steps: [start, inject]\nconverge: {deadline: 60s, quiet: 65s}\ncontrol:"},
		{slow, "A slow queue is", ">\n  A slow queue\n  is"},
		{"patches/impatient.yaml", "metadata: {name: worker}", "# weak\nmetadata:\n  name: \"worker\""},
		{worker, "memory: 128Mi, cpu: 500m", "cpu: 0.5, memory: 134217728"},
		{worker, "[alive]}", "[alive]}, periodSeconds: 10"},
		{worker, "6379/0", "6379/1"},
		{worker, "shop:1", "shop:2"},
		{"deploy/api.yaml", "spec:", "spec:\n  replicas: 1"},
	} {
		root := treetest.New(t, treetest.Shop())
		treetest.Edit(t, root, e.file, e.old, e.new)
		same(e.new, root)
	}
	crlf := treetest.Shop()
	for name, text := range crlf {
		crlf[name] = strings.ReplaceAll(text, "\n", "\r\n")
	}
	same("CRLF", treetest.New(t, crlf))
	same("hidden files", treetest.New(t, treetest.Shop(), files{"scenarios/._slow.yaml": "\x00", "deploy/.#api.yaml": "-> nowhere"}))
}

func TestWhatIsAChange(t *testing.T) {
	reviewed := load(t, treetest.New(t, treetest.Shop())).Contract
	marks := map[contract.Effect]string{contract.Weaker: "weaker", contract.Unclear: "unclear", contract.Stricter: "stricter"}
	check := func(root, want string) {
		t.Helper()
		now, got := load(t, root).Contract, ""
		for _, change := range contract.Diff(reviewed.Terms, now) {
			got += fmt.Sprintf("%s %s: %s\n", marks[change.Effect], change.Key, change.Words)
		}
		if now.Digest() == reviewed.Digest() || !strings.Contains(got, want) {
			t.Errorf("want %s\ngot  %s", want, got)
		}
	}
	for want, e := range map[string]edit{
		"weaker scenario > slow > fault > toxic > attributes > latency: latency 750 → 200 ms":      {slow, "750", "200"},
		"stricter scenario > slow > fault > toxic > attributes > latency: latency 750 → 900 ms":    {slow, "750", "900"},
		"weaker scenario > slow > fault > toxic > toxicity: 1 → 0.5":                               {slow, "type:", "toxicity: 0.5, type:"},
		"weaker scenario > slow > converge > deadline: 1m → 10m":                                   {slow, "control:", "converge: {deadline: 600s}\ncontrol:"},
		"weaker scenario > slow > expect > retries: at most 2 → at most 9":                         {slow, "control:", "expect: {retries: {max: 9}}\ncontrol:"},
		"stricter scenario > slow > expect > retries: at most 2 → 0":                               {slow, "control:", "expect: {retries: 0}\ncontrol:"},
		"weaker scenario > slow > expect > failure_codes: failure code added: late":                {slow, "control:", "expect: {failure_codes: {subset_of: [late]}}\ncontrol:"},
		"weaker scenario > slow > converge > quiet: 1m5s → 0s":                                     {projectFile, "protected:", "converge: {quiet: 0s}\nprotected:"},
		"weaker scenario > slow > fault > for: added: 1s":                                          {slow, "link: queue", "link: queue\n  for: 1s"},
		"weaker scenario > slow > expect > worker_restarts: 0 → 3":                                 {slow, "control:", "expect: {worker_restarts: 3}\ncontrol:"},
		"weaker project > operations > order > steady > oom_events":                                {projectFile, "state: done,", "state: done, oom_events: {max: 1},"},
		"weaker scenario > slow > always > few: added":                                             {slow, "control:", "always: {few: worker_restarts < 9}\ncontrol:"},
		"stricter scenario > slow > always > none: added":                                          {slow, "control:", "always: {none: worker_restarts == 0}\ncontrol:"},
		"stricter scenario > slow > invariants > few: added":                                       {slow, "control:", "invariants: {few: retries < 2}\ncontrol:"},
		"weaker scenario > slow > control: removed":                                                {slow, "control:", "x-control:"},
		"weaker project > operations > order > steady > retries: removed":                          {projectFile, "retries: {max: 2}, ", ""},
		"weaker project > operations > order > steady > retries: at most 2 → at least 0":           {projectFile, "{max: 2}", "{min: 0}"},
		"unclear project > operations > order > observe > 0 > fields > retries: body.retries → 0":  {projectFile, "body.retries", "0"},
		"weaker project > ci > 0: removed":                                                         {projectFile, "[{name: unit, run: make test}]", "[]"},
		"weaker project > protected > e2e: removed":                                                {projectFile, "[e2e]", "[]"},
		"unclear scenario > slow > control > patches > 0 > patch":                                  {"patches/impatient.yaml", "--impatient", "--broken"},
		"unclear protected > e2e/order_test.py: content changed":                                   {"e2e/order_test.py", "order()\n", "True\n"},
		"weaker manifest > deployment/worker > worker > limits > memory: 128Mi → 1Gi":              {worker, "128Mi", "1Gi"},
		"weaker manifest > deployment/worker > worker > limits > cpu: 500m → 1":                    {worker, "500m", "1"},
		"weaker manifest > deployment/worker > replicas: 2 → 3":                                    {worker, "replicas: 2", "replicas: 3"},
		"weaker manifest > deployment/worker > worker > livenessProbe: removed":                    {worker, "livenessProbe", "# livenessProbe"},
		"weaker manifest > deployment/worker > terminationGracePeriodSeconds: 30 → 300":            {worker, "containers:", "terminationGracePeriodSeconds: 300\n      containers:"},
		"weaker manifest > deployment/worker > worker > livenessProbe > failureThreshold: 3 → 100": {worker, "[alive]}", "[alive]}, failureThreshold: 100"},
	} {
		root := treetest.New(t, treetest.Shop())
		treetest.Edit(t, root, e.file, e.old, e.new)
		check(root, want)
	}

	test := treetest.Shop()["e2e/order_test.py"]
	check(treetest.New(t, treetest.Shop(), files{"copy.py": test, "e2e/order_test.py": "-> ../copy.py"}), "e2e/order_test.py: now a symlink to ../copy.py")
	check(treetest.New(t, treetest.Shop(), files{"e2e/conftest.py": "skip()"}), "unclear protected > e2e/conftest.py: added")
	for want, change := range map[string]func(root string) error{
		"weaker scenario > slow: scenario removed": func(root string) error { return os.Remove(filepath.Join(root, slow)) },
		"e2e/order_test.py: file → executable":     func(root string) error { return os.Chmod(filepath.Join(root, "e2e/order_test.py"), 0o755) },
	} {
		root := treetest.New(t, treetest.Shop())
		if err := change(root); err != nil {
			t.Fatal(err)
		}
		check(root, want)
	}
}

func TestASymlinkProtectsItsTarget(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), files{"e2e/lib": "-> ../lib", "lib/check.py": "a", "lib/loop": "-> ../e2e"})
	before := load(t, root).Contract.Digest()
	treetest.Write(t, root, files{"lib/check.py": "b"})
	if load(t, root).Contract.Digest() == before {
		t.Error("a file behind a protected symlink changed unseen")
	}
}

func TestAWorkingTreeHasItsCheckoutsDigest(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), files{
		"../.gitignore": "*.pyc\n*.local.yaml\ncache/\n", "e2e/forced.pyc": "tracked although ignored",
		"../shared/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shared}",
	})
	treetest.Edit(t, root, projectFile, "{manifests: deploy}", "{manifests: deploy}, {manifests: ../shared}")
	top, clone := filepath.Dir(root), t.TempDir()
	treetest.Git(t, top, "init", "-q")
	treetest.Git(t, top, "add", "-f", ".")
	treetest.Write(t, root, files{"e2e/a.pyc": "", "e2e/cache/b": "", "e2e/new/c.pyc": "", "e2e/new/test.py": "", "scenarios/mine.local.yaml": "?", "deploy/mine.local.yaml": "?"})
	working := load(t, root).Contract
	treetest.Git(t, top, "add", ".")
	treetest.Git(t, top, "commit", "-qm", "Add the shop")
	treetest.Git(t, top, "clone", "-q", ".", clone)
	if clean := load(t, filepath.Join(clone, "shop")).Contract; clean.Digest() != working.Digest() || clean.Terms["protected > e2e/forced.pyc"] == "" {
		t.Errorf("the checkout differs: %v", contract.Diff(working.Terms, clean))
	}
}

func TestASubmodulesFilesAreProtected(t *testing.T) {
	root := treetest.New(t, treetest.Shop())
	shared := treetest.New(t, files{".gitignore": "*.pyc\n", "check.py": "assert ok"})
	treetest.Git(t, shared, "init", "-q")
	treetest.Git(t, shared, "add", ".")
	treetest.Git(t, shared, "commit", "-qm", "Add a check")
	treetest.Git(t, root, "init", "-q")
	treetest.Git(t, root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", shared, "e2e/shared")
	treetest.Git(t, root, "add", ".")
	treetest.Git(t, root, "commit", "-qm", "Add the shop")
	treetest.Write(t, root, files{"e2e/shared/check.pyc": ""})
	working, checkout := load(t, root).Contract, t.TempDir()
	if _, err := git.Checkout(t.Context(), root, "HEAD", checkout); err != nil {
		t.Fatal(err)
	}
	if clean := load(t, checkout).Contract; clean.Digest() != working.Digest() || clean.Terms["protected > e2e/shared/check.py"] == "" {
		t.Errorf("want the same contract, with the submodule's file; got %v and %v", contract.Diff(working.Terms, clean), clean.Terms)
	}
}

func TestAProjectThatAnOuterRepositoryIgnoresStandsAlone(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), files{"../.gitignore": "*\n"})
	treetest.Git(t, filepath.Dir(root), "init", "-q")
	if load(t, root).Contract.Terms["protected > e2e/order_test.py"] == "" {
		t.Error("the protected file was left out")
	}
}

func TestAFaultsOwnLinkIsReviewed(t *testing.T) {
	with := func(from, to string) contract.Contract {
		root := treetest.New(t, treetest.Shop())
		treetest.Edit(t, root, slow, "link: queue", "from: "+from+"\n  to: "+to)
		return load(t, root).Contract
	}
	reviewed := with("[deploy/worker, deploy/api]", "sts/redis:6379")
	if changes := contract.Diff(reviewed.Terms, with("[deployment/api, deployment/worker]", "statefulset/redis:6379")); len(changes) > 0 {
		t.Errorf("another spelling is a change: %v", changes)
	}
	for _, left := range []string{"deploy/worker", "deploy/api"} {
		if changes := contract.Diff(reviewed.Terms, with(left, "sts/redis:6379")); len(changes) != 1 || changes[0].Effect != contract.Weaker {
			t.Errorf("with only %s, want one weaker change, got %v", left, changes)
		}
	}
}

func TestWhichWayIsWeakerForSeveralFaults(t *testing.T) {
	const several = `version: 1
name: several
hypothesis: It holds.
operation: order
faults:
  fewer: {kind: scale, target: deployment/worker, replicas: 0, loses_data: true}
  more: {kind: scale, target: deployment/api, replicas: 4, loses_data: true}
  slow: {kind: network, link: queue, toxic: {type: latency, attributes: {latency: 750}}, gate: {link: queue, call: 2}}
`
	of := func(text string) contract.Contract {
		return load(t, treetest.New(t, treetest.Shop(), files{"scenarios/several.yaml": text})).Contract
	}
	reviewed := of(several)
	for _, c := range []struct {
		old, now, key string
		want          contract.Effect
	}{
		{"750", "200", "slow > toxic > attributes > latency", contract.Weaker},
		{", gate: {link: queue, call: 2}", "", "slow > gate", contract.Weaker},
		{"  slow:", "  # slow:", "slow", contract.Weaker},
		{"replicas: 0", "replicas: 1", "fewer > replicas", contract.Weaker},
		{"replicas: 4", "replicas: 3", "more > replicas", contract.Weaker},
		{"replicas: 4", "replicas: 5", "more > replicas", contract.Stricter},
		{"replicas: 0", "replicas: 9", "fewer > replicas", contract.Unclear},
	} {
		changes := contract.Diff(reviewed.Terms, of(strings.Replace(several, c.old, c.now, 1)))
		if !slices.ContainsFunc(changes, func(got contract.Change) bool {
			return got.Key == "scenario > several > faults > "+c.key && got.Effect == c.want
		}) {
			t.Errorf("%s to %s: got %+v", c.old, c.now, changes)
		}
	}
}

func changesOf(t *testing.T, reviewed, now files) (lines []string) {
	t.Helper()
	before, after := load(t, treetest.New(t, treetest.Shop(), reviewed)), load(t, treetest.New(t, treetest.Shop(), reviewed, now))
	for _, change := range contract.Diff(before.Contract.Terms, after.Contract) {
		mark := map[contract.Effect]string{contract.Weaker: "weaker", contract.Unclear: "unclear", contract.Stricter: "stricter"}[change.Effect]
		lines = append(lines, mark+" "+change.Key)
	}
	return lines
}

func TestStepsAreComparedAsASequence(t *testing.T) {
	const wait, keep = "{wait: retries > 0}", "{keep: retries < 2, for: 20s}"
	with := func(steps ...string) files {
		return files{slow: treetest.Shop()[slow] + "steps: [" + strings.Join(steps, ", ") + "]\n"}
	}
	reviewed := with("start", "inject", wait, "restore")
	if got := changesOf(t, reviewed, with("start", "inject", keep, wait, "restore")); !slices.Equal(got, []string{"stricter scenario > slow > steps > 2"}) {
		t.Errorf("an added keep: got %q", got)
	}
	if got := changesOf(t, with("start", "inject", keep, wait, "restore"), reviewed); !slices.Equal(got, []string{"weaker scenario > slow > steps > was 2"}) {
		t.Errorf("a removed keep: got %q", got)
	}
}

func TestAFileThatShadowsAProtectedOneIsAChange(t *testing.T) {
	reviewed := files{
		projectFile: strings.Replace(treetest.Shop()[projectFile], "[e2e]", "[e2e, Makefile, price/price_test.go]", 1),
		"Makefile":  "test:\n\tgo test ./...\n", "price/price_test.go": "package price\n",
	}
	for name, text := range map[string]string{
		"GNUmakefile": "test:\n", "conftest.py": "collect_ignore = ['e2e']\n", "price/main_test.go": "package price\n\nfunc TestMain(*testing.M) {}\n",
	} {
		if got := changesOf(t, reviewed, files{name: text}); len(got) != 1 || !strings.HasSuffix(got[0], "protected > "+name) {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := changesOf(t, reviewed, files{"price/more_test.go": "package price\n\nfunc TestMore(*testing.T) {}\n"}); got != nil {
		t.Errorf("a new test needs no review, got %q", got)
	}
}

func TestWhatAContainerRunsIsAChange(t *testing.T) {
	for want, e := range map[string]edit{
		"worker > command": {worker, "livenessProbe:", "command: [supervise]\n          livenessProbe:"},
		"worker > image":   {worker, "shop:1", "other:1"},
		"worker > sidecar": {worker, "containers:", "containers:\n        - {name: sidecar, image: shop}"},
	} {
		got := changesOf(t, nil, files{e.file: strings.Replace(treetest.Shop()[e.file], e.old, e.new, 1)})
		if !strings.Contains(strings.Join(got, "\n"), want) {
			t.Errorf("want %s, got %q", want, got)
		}
	}
}
